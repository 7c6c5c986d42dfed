export function percentile(values: ArrayLike<number>, share: number): number {
  const sorted = Float64Array.from(values).sort();
  return sorted[Math.min(sorted.length - 1, Math.floor(sorted.length * share))] ?? NaN;
}

export const median = (values: number[]): number => percentile(values, 0.5);

export function medianOf<Field extends string>(
  runs: Record<Field, number>[] | undefined,
  field: Field,
): number {
  return median((runs ?? []).map((run) => run[field]));
}

/** Three significant digits, which is more than a rerun repeats. */
export function figure(value: number): string {
  return Number.isNaN(value) ? 'n/a' : value.toLocaleString('en-US', { maximumSignificantDigits: 3 });
}

/** The median, with the lowest and the highest run. */
export function spread<Field extends string>(runs: Record<Field, number>[], field: Field): string {
  const values = runs.map((run) => run[field]);
  return `${figure(median(values))} (${figure(Math.min(...values))}–${figure(Math.max(...values))})`;
}

export const times = (ratio: number): string => (Number.isNaN(ratio) ? 'n/a' : `${figure(ratio)}×`);

export function printTable(title: string, head: string[], rows: string[][]): void {
  const lines = [head, head.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
  console.log(`\n### ${title}\n\n${lines.join('\n')}`);
}
