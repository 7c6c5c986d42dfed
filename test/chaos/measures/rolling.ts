import { setTimeout as sleep } from 'node:timers/promises';
import { Nginx } from '../../support/nginx.js';
import type { CrowdOptions } from '../crowd.js';
import { inDoubt } from '../history.js';
import { progress, type Report } from '../report.js';
import { holdSale } from '../sale.js';
import type { Stage } from '../stage.js';
import { markdown } from '../table.js';

/** Each instance gets SIGTERM as soon as the other is ready again. nginx's own errors are findings too. */
export async function measureRolling(
  stage: Stage,
  options: CrowdOptions & { times: number },
): Promise<Report> {
  const [first, second] = stage.instances;
  const nginx = await stage.own(Nginx.start(first.port, second.port));
  let restarts = 0;
  const { history, problems } = await holdSale(stage, { ...options, ports: [nginx.port] }, async (crowd) => {
    for (let round = 1; round <= options.times; round++) {
      for (const instance of stage.instances) {
        const code = await instance.child.kill('SIGTERM');
        if (code !== 0) throw new Error(`An instance exited with ${code}`);
        await instance.revive();
        restarts++;
      }
      progress(`round ${round}, after ${crowd.history.requests.toLocaleString('en')} requests`);
      await sleep(1000);
    }
  });

  let failed = 0;
  let slowestMs = 0;
  for (const entry of history) {
    if (inDoubt(entry) || /^(busy|internal_error|5\d\d)$/.test(entry.outcome)) failed++;
    slowestMs = Math.max(slowestMs, entry.answeredAt - entry.sentAt);
  }
  const table = markdown([
    ['behind', 'restarts', 'requests', 'failed', 'slowest answer'],
    ['nginx', `${restarts}`, history.requests.toLocaleString('en'), `${failed}`, `${slowestMs} ms`],
  ]);
  return { table, problems: failed > 0 ? [`${failed} requests failed.`, ...problems] : problems };
}
