import { Command } from 'commander';
import { readEnvironment } from '../../server/config/environment.js';
import type { Diagnosis, Examination } from '../../stock/store/services.js';
import { runningDemo } from '../demo/folder.js';
import { commandLine } from '../installation.js';
import { counted, table } from '../wording.js';

export const doctorCommand = new Command('doctor')
  .description("check that STORE_URL, else the running demo's store, is set up safely; exit 1 on a finding")
  .option('--json', 'print the result as JSON')
  .action(doctor);

async function doctor({ json }: { json?: boolean }): Promise<void> {
  const env = readEnvironment();
  const demoUrl = env.STORE_URL || env.REDIS_URL ? undefined : runningDemo()?.storeUrl;
  if (!env.STORE_URL && !env.REDIS_URL && !demoUrl) {
    throw new Error(
      `There is no store to check. Set STORE_URL, or start the demo in another terminal: ${commandLine('demo')}`,
    );
  }
  // Loaded here, so that the other commands start without Nest and the store's client.
  const { examineOnce } = await import('../../server/monitoring/examine-once.js');
  const { configFindings } = await import('../../server/config/config.js');
  if (demoUrl) env.STORE_URL = demoUrl;
  const servers = await examineOnce(env);
  const findings = configFindings(env);
  if (findings.length > 0) servers.push({ server: 'configuration', seen: {}, findings });

  const count = servers.flatMap(({ findings }) => findings).length;
  const unchecked = servers.flatMap((server) => server.unchecked ?? []).length;
  const summary =
    (count ? `${counted(count, 'finding')}.` : 'No findings.') +
    (unchecked ? ` ${counted(unchecked, 'check')} could not be made, so orders may be at risk.` : '');
  if (json) console.log(JSON.stringify({ ok: count === 0, complete: unchecked === 0, servers }, null, 2));
  else console.log([...servers.map(describe), summary].join('\n\n'));
  if (count > 0) process.exitCode = 1;
}

function describe({ server, seen, findings, unchecked = [] }: Examination): string {
  const verdict = findings.length > 0 ? 'FAIL' : unchecked.length > 0 ? 'INCOMPLETE' : 'PASS';
  const paragraph = (subject: string, { found, risk, fix }: Diagnosis): string =>
    `  ${subject}: ${found}\n    At risk: ${risk}\n    Fix: ${fix}`;
  return [
    `${verdict}  ${server}\n${table(Object.entries(seen))}`.trimEnd(),
    ...findings.map((finding) => paragraph(finding.check, finding)),
    ...unchecked.map((gap) => paragraph(`${gap.check} was not checked`, gap)),
  ].join('\n\n');
}
