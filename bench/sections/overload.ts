import { RedisServer } from '../../test/support/redis-server.js';
import { Crowds } from '../measure/crowds.js';
import { figure, printTable, spread } from '../measure/figures.js';
import type { Plan } from '../measure/rounds.js';
import { withServers, type Keep } from '../measure/teardown.js';
import { peakRssMb } from '../measure/usage.js';
import { entrants } from '../sales/entrants.js';
import { DURABLE_AND_STEADY } from './http.js';

/** Buyers who find them all in use wait in the crowd, as they would in the kernel or at a balancer. */
const CONNECTIONS = 18_000;

/** One instance is offered three times the orders that it can serve. */
export async function overload({ rounds, seconds, against }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const crowds = await keep(Crowds.start());
  const stopMs = seconds * 2000;
  const rows: string[][] = [];
  for (const entrant of entrants(redis, against)) {
    console.error(entrant.name);
    await withServers(async (keepOne) => {
      const instance = await entrant.start(keepOne, 1);
      await crowds.rate(instance, 2);
      const runs: Record<'peak' | 'rate' | 'ratio', number>[] = [];
      while (runs.length < rounds) {
        const peak = await crowds.rate(instance, seconds);
        const buyers = Math.ceil((3 * peak * stopMs) / 1000);
        const connections = Math.min(buyers, CONNECTIONS);
        const crowd = await crowds.open(instance, {
          buyers,
          overMs: stopMs,
          stopMs,
          connections,
          connected: true,
        });
        const orders = crowd.filter(
          ({ status, answeredMs }) => status === 201 && answeredMs <= stopMs,
        ).length;
        const rate = (orders * 1000) / stopMs;
        runs.push({ peak, rate, ratio: rate / peak });
      }
      const cells = (['peak', 'rate', 'ratio'] as const).map((field) => spread(runs, field));
      rows.push([entrant.name, ...cells, figure(peakRssMb(instance.pids[0]!))]);
    });
  }
  printTable(
    `One instance offered three times its peak, for ${stopMs / 1000} s`,
    ['Contender', 'Peak, orders/s', 'Overloaded', 'Ratio', 'Peak RSS, MB'],
    rows,
  );
}
