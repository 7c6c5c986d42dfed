import { RedisServer } from '../../test/support/redis-server.js';
import { RELEASED_COMMIT, releasedBuild } from '../../test/support/released.js';
import { figure, median, medianOf, printTable, spread, times } from '../measure/figures.js';
import { interleave, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import type { Keep } from '../measure/teardown.js';
import { Service, WITH_TOKENS } from '../sales/service.js';
import { DURABLE_AND_STEADY } from './http.js';

/** This build against the released one, on the same Redis and by turns. */
export async function released(plan: Plan, keep: Keep): Promise<void> {
  const releasedMain = await releasedBuild();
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
    pairs.push([await start('now'), await start('released', releasedMain)] as const);
  }

  const results = await interleave(pairs.flat(), plan.rounds, (each) => timeSale(each, redis, plan));
  printTable(
    `This build against the release (${RELEASED_COMMIT})`,
    ['Purchase', 'Orders/s', 'The release', 'Ratio, by round', 'CPU µs per order', 'The release'],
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
