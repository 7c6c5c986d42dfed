import { RedisServer } from '../support/redis-server.js';
import { guideProgram, runProgram } from './guide.js';

test.each([
  ['docs/lock.md', 8],
  ['docs/lock-recipes.md', 1],
])('the examples of %s run, print what they say, and exit', async (page, lines) => {
  const { program, promised } = await guideProgram('ts', page);
  expect(promised.length).toBeGreaterThan(lines);

  const redis = await RedisServer.start();
  try {
    expect(await runProgram(program, { REDIS_URL: redis.url })).toEqual([0, promised.join('')]);
  } finally {
    await redis.stop();
  }
});
