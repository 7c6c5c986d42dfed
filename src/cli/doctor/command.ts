import { Command } from 'commander';
import { readEnvironment } from '../../server/config/environment.js';
import type { Diagnosis, Examination } from '../../stock/store/services.js';
import { runningDemo } from '../demo/folder.js';
import { commandLine, counted, table } from '../wording.js';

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
  const { examineConfig, examineServers } = await import('./run.js');
  if (demoUrl) env.STORE_URL = demoUrl;
  const servers = [...(await examineServers(env)), ...examineConfig(env)];

  const findings = servers.flatMap(({ findings }) => findings);
  const count = findings.filter(isOpen).length;
  const summary =
    (count ? `${counted(count, 'finding')}.` : 'No findings.') +
    (findings.length > count ? ` The settings accept ${counted(findings.length - count, 'risk')}.` : '');
  if (json) console.log(JSON.stringify({ ok: count === 0, servers }, null, 2));
  else console.log([...servers.map(describe), summary].join('\n\n'));
  if (count > 0) process.exitCode = 1;
}

function isOpen({ status }: Diagnosis): boolean {
  return status !== 'accepted';
}

function describe({ server, seen, findings }: Examination): string {
  const verdict = findings.some(isOpen) ? 'FAIL' : findings.length > 0 ? 'AT RISK' : 'PASS';
  const effects = { refused: ' (changes are refused)', accepted: ' (accepted)' };
  const paragraph = ({ check, status, found, risk, fix }: Diagnosis): string =>
    `  ${check}${status ? effects[status] : ''}: ${found}\n    Risk: ${risk}\n    Fix: ${fix}`;
  return [`${verdict}  ${server}\n${table(Object.entries(seen))}`.trimEnd(), ...findings.map(paragraph)].join(
    '\n\n',
  );
}
