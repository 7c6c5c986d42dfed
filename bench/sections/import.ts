import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ADMIN_TOKEN } from '../../test/support/instance.js';
import { AS_INSTALLED, PostgresServer } from '../../test/support/postgres-server.js';
import { RedisServer } from '../../test/support/redis-server.js';
import { runSeckill, scratchFolder } from '../../test/support/seckill-command.js';
import { printTable, spread } from '../measure/figures.js';
import { interleave, isSelected, type Plan } from '../measure/rounds.js';
import type { Keep } from '../measure/teardown.js';
import { Service } from '../sales/service.js';

const ROWS = 2000;
const STORES = { Redis: () => RedisServer.start(), PostgreSQL: () => PostgresServer.start(AS_INSTALLED) };

/** `seckill import` from its start to its exit, on a sheet of 500 items in four sizes and three time slots. */
export async function importSheet(plan: Plan, keep: Keep): Promise<void> {
  const stores = [];
  for (const [name, start] of Object.entries(STORES).filter(([name]) => isSelected(name))) {
    const { url } = await keep<RedisServer | PostgresServer>(start());
    stores.push({ name, service: await keep(Service.start(url, 1)) });
  }
  const results = await interleave(stores, plan.rounds, async ({ service }) => {
    const id = await service.create({ variants: [], perBuyerLimit: 3, currency: 'EUR' });
    const into = await secondsOf(service, 10, '--into', id);
    const update = await secondsOf(service, 20, '--into', id, '--update');
    const { variants } = await service.shop<{ variants: { price: number }[] }>('GET', `/products/${id}`);
    assert.equal(variants.filter(({ price }) => price >= 2000).length, ROWS);
    await service.erase(id);
    return { into, update };
  });
  printTable(
    'Importing a campaign of 2,000 rows',
    ['Store', 'Seconds to add it', 'Seconds to change every price'],
    [...results].map(([{ name }, runs]) => [name, spread(runs, 'into'), spread(runs, 'update')]),
  );
}

async function secondsOf(service: Service, price: number, ...flags: string[]): Promise<number> {
  const cwd = scratchFolder();
  const rows = Array.from({ length: ROWS }, (_, i) => {
    const item = Math.floor(i / 4);
    return `item-${item},size-${i % 4},50,${price + (i % 4)}.90,1,2099-11-11 2${item % 3}:00+08:00,Item ${item}\n`;
  });
  writeFileSync(
    join(cwd, 'sheet.csv'),
    `id,variant,stock,price,limit,startsAt,metadata.name\n${rows.join('')}`,
  );
  const startedAt = performance.now();
  const target = ['--url', service.urls[0]!, '--token', ADMIN_TOKEN];
  const { code, output } = await runSeckill(['import', 'sheet.csv', ...target, ...flags], { cwd });
  const seconds = (performance.now() - startedAt) / 1000;
  rmSync(cwd, { recursive: true });
  assert.equal(code, 0, output.slice(-500));
  return seconds;
}
