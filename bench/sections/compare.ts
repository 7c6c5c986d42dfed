import { join } from 'node:path';
import { RedisServer } from '../../test/support/redis-server.js';
import { figure, median, medianOf, printTable, spread, times } from '../measure/figures.js';
import { interleave, isSelected, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import type { Keep } from '../measure/teardown.js';
import { Service, WITH_TOKENS } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

/** This build against the one that `--against` names, on the same Redis and by turns. */
export async function compare(plan: Plan, keep: Keep): Promise<void> {
  if (!plan.against) return console.error('It needs --against, with the dist folder of another build.');
  const otherMain = join(plan.against, 'main.js');
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const pairs = [];
  for (const [name, kind, env, products] of [
    ['Plain', 'plain', {}, 1],
    ['JWT, limit, hold and key', 'full', WITH_TOKENS, 1],
    ['1,000 products', 'plain', {}, 1000],
  ] as const) {
    if (!isSelected(name)) continue;
    const start = async (build: string, main?: string) => {
      const settings = { ...env, KEY_PREFIX: `${kind}${products}:${build}:` };
      return (await keep(Service.start(redis.url, 2, settings, main))).selling(name, kind, products);
    };
    pairs.push([await start('now'), await start('other', otherMain)] as const);
  }

  const results = await interleave(pairs.flat(), plan.rounds, (each) => timeSale(each, redis, plan));
  printTable(
    'This build against another',
    ['Purchase', 'Orders/s', 'The other', 'Ratio, by round', 'CPU µs per order', 'The other'],
    pairs.map(([now, then]) => {
      const [ours, theirs] = [results.get(now)!, results.get(then)!];
      return [
        now.name,
        spread(ours, 'rate'),
        spread(theirs, 'rate'),
        times(median(ours.map((run, round) => run.rate / theirs[round]!.rate))),
        figure(medianOf(ours, 'serverUs')),
        figure(medianOf(theirs, 'serverUs')),
      ];
    }),
  );
}
