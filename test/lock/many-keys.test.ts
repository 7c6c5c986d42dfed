import { fileURLToPath } from 'node:url';
import { Child } from '../support/child.js';
import { RedisServer } from '../support/redis-server.js';

const FIXTURE = fileURLToPath(new URL('./many-keys.fixture.js', import.meta.url));
const KEYS = 20_000;

test('keys that were locked once leave nothing in the process, and only what soon expires in Redis', async () => {
  const redis = await RedisServer.start();
  try {
    const child = new Child(process.execPath, [
      '--expose-gc',
      '--import',
      'tsx',
      FIXTURE,
      redis.url,
      `${KEYS}`,
    ]);
    expect([await child.exited, child.output]).toEqual([0, expect.stringMatching(/^-?\d+\n$/)]);
    // Keeping even each key's name would take more.
    expect(Number(child.stdout) / KEYS).toBeLessThan(40);
    const lasting = `local n = 0
      for _, key in ipairs(redis.call('KEYS', '*')) do
        local ms = redis.call('PTTL', key)
        if ms == -1 or ms > 10000 or not string.find(key, ':token$') then n = n + 1 end
      end
      return n`;
    expect(await redis.client.eval(lasting, 0)).toBe(0);
  } finally {
    await redis.stop();
  }
});
