import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from '../../support/child.js';
import { Instance } from '../../support/instance.js';
import { scrape } from '../../support/metrics.js';
import { DURABLE, RedisServer } from '../../support/redis-server.js';
import { finished, scratchFolder } from '../../support/seckill-command.js';
import { QUICK_SYNC, replicated } from '../../support/sentinel.js';
import { until } from '../../support/until.js';

type Samples = Record<string, number>;
/** The samples of the scrape that comes `step` intervals after a fault. */
type Fault = (step: number) => Samples;

const RULES = fileURLToPath(new URL('../../../deploy/alerts.yml', import.meta.url));
const INTERVAL_S = 10;
const HEALTHY_STEPS = 30;

let redis: RedisServer;
let replica: RedisServer;
let app: Instance;
let healthy: Samples;
let confirmPath: string;
const fired = new Set<string>();

const scrapeNow = async (): Promise<Samples> => ({ up: 1, ...(await scrape(app)) });

beforeAll(async () => {
  redis = await RedisServer.start([...DURABLE, ...QUICK_SYNC]);
  replica = await RedisServer.start(['--replicaof', '127.0.0.1', `${redis.port}`]);
  await replicated(redis, 1);
  app = await Instance.start({ REDIS_URL: redis.url, REDIS_MIN_REPLICAS: '1' });
  await app.shop('PUT', '/products/p', { stock: 5, holdSeconds: 600 });
  confirmPath = `/products/p/orders/${(await app.buy({ productId: 'p' })).body.order.id}/confirm`;
  healthy = await scrapeNow();
});
afterAll(() => Promise.all([app.stop(), redis.stop(), replica.stop()]));

/** Has promtool play five healthy minutes and then the fault. Exactly `alerts` must fire `seconds` into it. */
async function expectAlerts(alerts: string[], seconds: number, fault: Fault) {
  const scrapes = [
    ...Array<Samples>(HEALTHY_STEPS).fill(healthy),
    ...Array.from({ length: seconds / INTERVAL_S + 1 }, (_, step) => fault(step + 1)),
  ];
  const names = [...new Set(scrapes.flatMap(Object.keys))].filter((name) => /^(up|seckill_)/.test(name));
  const target = 'job="seckill",instance="a"';
  const input_series = names.map((name) => ({
    series: name.includes('{') ? name.replace('{', `{${target},`) : `${name}{${target}}`,
    values: scrapes
      .map((samples, i) => samples[name] ?? (name in (scrapes[i - 1] ?? {}) ? 'stale' : '_'))
      .join(' '),
  }));
  const firingAt = (step: number, expected: string[]) => ({
    expr: 'group by (alertname) (ALERTS{alertstate="firing"})',
    eval_time: `${step * INTERVAL_S}s`,
    exp_samples: expected.map((name) => ({ labels: `{alertname="Seckill${name}"}`, value: 1 })),
  });
  const promql_expr_test = [firingAt(HEALTHY_STEPS - 1, []), firingAt(scrapes.length - 1, alerts)];
  const interval = `${INTERVAL_S}s`;

  const folder = scratchFolder();
  const file = join(folder, 'test.json');
  const tests = [{ interval, input_series, promql_expr_test }];
  writeFileSync(file, JSON.stringify({ rule_files: [RULES], evaluation_interval: interval, tests }));
  const { code, output } = await finished(new Child('promtool', ['test', 'rules', file]));
  rmSync(folder, { recursive: true });
  expect({ code, output }).toEqual({ code: 0, output: expect.stringContaining('SUCCESS') });
  for (const name of alerts) fired.add(`Seckill${name}`);
}

/** The healthy scrape, with the series that match each pattern changed. A pattern must match a real series. */
function changed(...changes: [pattern: RegExp, value: (step: number, was: number) => number][]): Fault {
  return (step) => {
    const samples = { ...healthy };
    for (const [pattern, value] of changes) {
      const names = Object.keys(healthy).filter((name) => pattern.test(name));
      expect(names).not.toEqual([]);
      for (const name of names) samples[name] = value(step, healthy[name]!);
    }
    return samples;
  };
}
const rising = (step: number, was: number) => was + step;
const once = (_: number, was: number) => was + 1;
const added =
  (name: string): Fault =>
  (step) => ({ ...healthy, [name]: name.includes('ready') ? step : 1 });

describe('from a real scrape with one series changed', () => {
  test.each<[string, number, Fault]>([
    ['InstanceDown', 40, () => ({ up: 0 })],
    ['NotReady', 90, added('seckill_answers_total{method="GET",route="/health/ready",code="busy"}')],
    ['OutcomeUnknown', 10, changed([/"\/seckill",code="outcome_unknown"/, once])],
    [
      'InternalErrors',
      10,
      added('seckill_answers_total{method="GET",route="/products",code="internal_error"}'),
    ],
    ['BuyersTurnedAway', 60, changed([/"\/seckill",code="busy"/, rising])],
    ['SlowPurchases', 90, changed([/duration_seconds_bucket\{le="(5|10|\+Inf)".*"\/seckill"/, rising])],
    ['LockNotHolding', 10, changed([/^seckill_leases_lost_total/, once])],
    ['LockNotHolding', 10, changed([/^seckill_commit_conflicts_total/, once])],
    ['ReplicaLagging', 40, changed([/^seckill_replica_lag_seconds/, (step) => step * INTERVAL_S])],
    ['RedisUnsafe', 70, added('seckill_doctor_findings{check="eviction"}')],
    ['WebhooksBehind', 660, changed([/^seckill_webhook_backlog/, () => 3])],
  ])('%s fires within %d s', (alert, seconds, fault) => expectAlerts([alert], seconds, fault));
});

describe('from real faults, one on top of the other', () => {
  // The doctor's next round may or may not have seen the fault.
  const constant = (samples: Samples): Fault => {
    const kept = Object.entries(samples).filter(([name]) => !name.startsWith('seckill_doctor'));
    return () => Object.fromEntries(kept);
  };

  test('a dead replica, and the first outcome_unknown of a route', async () => {
    await replica.kill();
    expect((await app.shop('POST', confirmPath)).body.code).toBe('outcome_unknown');
    const fault = constant(await scrapeNow());
    await expectAlerts(['ReplicaLost', 'OutcomeUnknown'], 30, fault);
    await expectAlerts(['ReplicaLost'], 120, fault);
  });

  test('a product that has lost a key', async () => {
    await redis.client.del('seckill:{p}:orders');
    await expectAlerts(['ReplicaLost', 'ProductDamaged'], 120, constant(await scrapeNow()));
  });

  test('a store that is down', async () => {
    await redis.kill();
    await until('the store to be down', async () => (await scrapeNow()).seckill_store_up === 0);
    await expectAlerts(['RedisUnreachable'], 120, constant(await scrapeNow()));
  });
});

test('every alert has fired', () => {
  const alerts = Array.from(readFileSync(RULES, 'utf8').matchAll(/- alert: (\w+)/g), ([, name]) => name);
  expect([...fired].sort()).toEqual(alerts.sort());
});
