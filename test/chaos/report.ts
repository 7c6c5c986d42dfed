export interface Report {
  table: string;
  /** Broken promises and missed targets. Any makes the exit code 1. */
  problems: string[];
}

/** Progress goes to standard error, which leaves the table alone on standard output. */
export function progress(text: string) {
  console.error(`${process.uptime().toFixed(0).padStart(5)} s  ${text}`);
}

const SHOWN = 20;

export function print({ table, problems }: Report) {
  console.log(`\n${table}\n`);
  for (const problem of problems.slice(0, SHOWN)) console.log(problem);
  if (problems.length > SHOWN) console.log(`… and ${problems.length - SHOWN} more`);
  console.log(problems.length === 0 ? 'PASS' : 'FAIL');
  process.exitCode = problems.length === 0 ? 0 : 1;
}
