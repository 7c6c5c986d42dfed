import { startPgBouncer } from '../../test/support/pgbouncer.js';
import { AS_INSTALLED, PostgresServer } from '../../test/support/postgres-server.js';
import { RedisServer } from '../../test/support/redis-server.js';
import { Crowds } from '../measure/crowds.js';
import { figure, medianOf, printTable, spread, times } from '../measure/figures.js';
import { interleave, isSelected, type Plan } from '../measure/rounds.js';
import { timeSale } from '../measure/run.js';
import { withServers, type Keep } from '../measure/teardown.js';
import type { Contender } from '../sales/contender.js';
import { startPostgresPeer } from '../sales/postgres-peer.js';
import { Service, WITH_TOKENS } from '../sales/service.js';
import { OPENING_HEAD, openings } from './crowd.js';
import { DURABLE_AND_STEADY } from './http.js';

/** The service on PostgreSQL alone, against itself on Redis and against the usual SQL. Both servers sync every commit. */
export async function postgres(plan: Plan, keep: Keep): Promise<void> {
  const server = await keep(PostgresServer.start(AS_INSTALLED));
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const open = await keep(Service.start(server.url));
  const closed = await keep(Service.start(server.url, 2, { ...WITH_TOKENS, KEY_PREFIX: 'closed' }));

  const plain = open.selling('nest-seckill on PostgreSQL, plain');
  const onRedis = (await keep(Service.start(redis.url))).selling('nest-seckill on Redis, plain');
  const forUpdate = await startPostgresPeer('SELECT … FOR UPDATE per request', 'forUpdate', server, keep);
  const statement = await startPostgresPeer(
    'One conditional statement per request',
    'oneStatement',
    server,
    keep,
  );
  const full = closed.selling('nest-seckill on PostgreSQL with JWT, limit, hold and key', 'full');
  const all = [plain, full, onRedis, forUpdate, statement];
  if (isSelected('through PgBouncer')) {
    const { url } = await keep(startPgBouncer(server));
    const pooled = await keep(Service.start(url, 2, { KEY_PREFIX: 'pooled' }));
    all.push(pooled.selling('nest-seckill on PostgreSQL through PgBouncer'));
  }
  if (isSelected('1,000 products')) {
    all.push(
      open.selling('nest-seckill on PostgreSQL, 1,000 products', 'plain', 1000),
      await startPostgresPeer(
        'One conditional statement, 1,000 products',
        'oneStatement',
        server,
        keep,
        1000,
      ),
    );
  }
  const results = await interleave(all, plan.rounds, (each) =>
    timeSale(each, each === onRedis ? redis : server, plan),
  );
  const rate = (contender: Contender) => medianOf(results.get(contender), 'rate');

  printTable(
    'POST /seckill on PostgreSQL',
    ['Contender', 'Orders/s', 'The first row against it', 'p99, ms', 'CPU µs per order: instances, store'],
    [...results].map(([contender, runs]) => [
      contender.name,
      spread(runs, 'rate'),
      times(rate(plain) / rate(contender)),
      figure(medianOf(runs, 'p99')),
      `${figure(medianOf(runs, 'serverUs'))}, ${figure(medianOf(runs, 'storeUs'))}`,
    ]),
  );
}

/** The crowd of the `crowd` section, at one instance on PostgreSQL. */
export async function postgresOpening({ rounds }: Plan, keep: Keep): Promise<void> {
  const server = await keep(PostgresServer.start(AS_INSTALLED));
  const crowds = await keep(Crowds.start());
  const rows: string[][] = [];
  for (const connected of [true, false]) {
    const cells = await withServers(async (keepOne) => {
      const service = await keepOne(Service.start(server.url, 1));
      return openings(
        crowds,
        { ...service.selling('nest-seckill'), service },
        { buyers: 18_000, connected },
        rounds,
      );
    });
    rows.push([connected ? 'open' : 'new', ...cells]);
  }
  printTable(
    '18,000 buyers at one instance on PostgreSQL, for 200 units',
    ['Connections', ...OPENING_HEAD],
    rows,
  );
}
