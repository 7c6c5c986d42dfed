import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from '../support/child.js';
import { RedisServer } from '../support/redis-server.js';

const ROOT = new URL('../../', import.meta.url);

test("the guide's examples run, print what they say, and exit", async () => {
  const guide = await readFile(new URL('docs/lock.md', ROOT), 'utf8');
  const program = [...guide.matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code).join('\n');
  const promised = [...program.matchAll(/\/\/ → (.*\n)/g)].map(([, line]) => line);
  expect(promised.length).toBeGreaterThan(10);

  const redis = await RedisServer.start();
  // Inside the checkout, where the package can import itself.
  const folder = await mkdtemp(fileURLToPath(new URL('test/lock/guide-', ROOT)));
  try {
    await writeFile(join(folder, 'guide.ts'), program);
    const env = { ...process.env, REDIS_URL: redis.url, NO_COLOR: '1', FORCE_COLOR: undefined };
    const child = new Child(process.execPath, ['--import', 'tsx', join(folder, 'guide.ts')], { env });
    expect([await child.exited, child.output]).toEqual([0, promised.join('')]);
  } finally {
    await rm(folder, { recursive: true });
    await redis.stop();
  }
});
