import { setTimeout as sleep } from 'node:timers/promises';
import type { CrowdOptions } from '../crowd.js';
import { Dice } from '../dice.js';
import { freezeHolder } from '../faults/holder.js';
import { redisKilled } from '../faults/redis.js';
import { progress, type Report } from '../report.js';
import { holdSale } from '../sale.js';
import type { Scene, Stage } from '../stage.js';
import { markdown } from '../table.js';

/** From the holder's last instruction until every product, its own among them, has sold again. */
async function afterHolder(scene: Scene) {
  const { holder, frozenAt } = await freezeHolder(scene);
  await holder.child.kill();
  await scene.crowd.selling('any port');
  const tookMs = performance.now() - frozenAt;
  await holder.revive();
  return tookMs;
}

/** From the start of the new process, so the loading of its file counts, until every product has sold again. */
async function afterRedis(scene: Scene) {
  const startedAt = await redisKilled(scene);
  await scene.crowd.selling('any port');
  return performance.now() - startedAt;
}

export async function measureResume(
  stage: Stage,
  options: CrowdOptions & { times: number },
): Promise<Report> {
  const cases = [
    { name: 'Redis comes back', measure: afterRedis, targetMs: 2000 },
    { name: 'the lock holder is killed', measure: afterHolder, targetMs: 3000 },
  ];
  const lines = [['sales resume after', 'times', 'median', 'slowest', 'target']];
  const missed: string[] = [];
  const { problems } = await holdSale(stage, options, async (crowd) => {
    for (const { name, measure, targetMs } of cases) {
      const scene = { stage, crowd, dice: new Dice(options.seed, name) };
      const took: number[] = [];
      while (took.length < options.times) {
        await sleep(500);
        took.push(Math.round(await measure(scene)));
        progress(`${name}: ${took.at(-1)} ms`);
        await crowd.selling('every port');
      }
      took.sort((a, b) => a - b);
      const figures = [took[took.length >> 1], took.at(-1), targetMs];
      lines.push([name, `${took.length}`, ...figures.map((ms) => `${ms} ms`)]);
      if (took.at(-1)! > targetMs) missed.push(`Sales resumed too late after ${name}.`);
    }
  });
  return { table: markdown(lines), problems: [...missed, ...problems] };
}
