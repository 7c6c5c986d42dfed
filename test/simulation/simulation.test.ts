// SIMULATION_SEED=7 replays one seed, and SIMULATION_FAULTS=1000000 runs for longer.
import { Logger } from '@nestjs/common';
import { settlingByReading, withoutNotAfter, withoutVersionCheck } from './broken-builds.js';
import { FAULTS, type Fault } from './network.js';
import { simulate } from './simulation.js';

const { SIMULATION_SEED, SIMULATION_FAULTS = 10_000 } = process.env;

beforeAll(() => Logger.overrideLogger(false));

if (SIMULATION_SEED) {
  test(`the guarantees hold with seed ${SIMULATION_SEED}`, async () => {
    expect((await simulate(Number(SIMULATION_SEED))).violations).toEqual([]);
  });
} else {
  test(
    `the guarantees hold through ${SIMULATION_FAULTS} faults`,
    async () => {
      const struck: Fault[] = [];
      const [answers, events] = [new Set<string>(), new Set<string>()];
      for (let seed = 1; struck.length < Number(SIMULATION_FAULTS); seed++) {
        const { violations, faults, sales } = await simulate(seed);
        expect({ seed, violations }).toEqual({ seed, violations: [] });
        struck.push(...faults);
        for (const { type, actor } of sales.flatMap((sale) => sale.events)) events.add(`${type} by ${actor}`);
        for (const { result } of sales.flatMap(({ attempts }) => attempts))
          answers.add(result?.kind === 'refused' ? result.code : (result?.kind ?? 'none'));
      }
      expect(FAULTS.filter((kind) => struck.filter((fault) => fault === kind).length < 50)).toEqual([]);
      expect([...events]).toEqual(
        expect.arrayContaining([
          'order.cancelled by support',
          'order.extended by system',
          'order.partially_refunded by shop',
          'product.holds_postponed by system',
          'product.stock_set by shop',
        ]),
      );
      expect([...answers]).toEqual(
        expect.arrayContaining([
          'order',
          'entry',
          'already_entered',
          'sold_out',
          'limit_reached',
          'ended',
          'order_expired',
          'not_eligible',
          'price_changed',
          'busy',
          'outcome_unknown',
          'none',
        ]),
      );
    },
    Math.max(60_000, 30 * Number(SIMULATION_FAULTS)),
  );

  test.each([
    ['without the version check', withoutVersionCheck, 'no unit is sold twice'],
    ['without the version check', withoutVersionCheck, 'every success stays true'],
    ['without notAfter', withoutNotAfter, 'repeating the key settles an unknown outcome'],
    ['that settles a lost reply by reading', settlingByReading, 'a refusal changed nothing'],
  ])('a build %s is caught, and its seed replays exactly', async (_, build, guarantee) => {
    for (let seed = 1; seed <= 300; seed++) {
      const run = await simulate(seed, build);
      if (!run.violations.some((violation) => violation.startsWith(guarantee))) continue;
      return expect(await simulate(seed, build)).toEqual(run);
    }
    throw new Error(`No seed broke "${guarantee}"`);
  });
}
