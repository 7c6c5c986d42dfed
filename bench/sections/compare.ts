import { join } from 'node:path';
import { RedisServer } from '../../test/support/redis-server.js';
import { figure, median, medianOf, printTable, spread, times } from '../measure/figures.js';
import { interleave, type Plan } from '../measure/rounds.js';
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
  for (const [name, kind, env] of [
    ['Plain', 'plain', {}],
    ['JWT, limit, hold and key', 'full', WITH_TOKENS],
  ] as const) {
    const start = async (build: string, main?: string) => {
      const settings = { ...env, KEY_PREFIX: `${kind}:${build}:` };
      return (await keep(Service.start(redis.url, 2, settings, main))).selling(name, kind);
    };
    pairs.push([await start('now'), await start('other', otherMain)] as const);
  }

  const results = await interleave(pairs.flat(), plan.rounds, (each) => timeSale(each, redis, plan));
  printTable(
    'This build against another',
    ['Purchase', 'Orders/s', 'The other', 'Ratio, by round', 'CPU µs per order', 'The other'],
    pairs
      .filter(([now]) => results.has(now))
      .map(([now, then]) => {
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
