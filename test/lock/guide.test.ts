import { RedisServer } from '../support/redis-server.js';
import { guideProgram, runProgram } from './guide.js';

test("the guide's examples run, print what they say, and exit", async () => {
  const { program, promised } = await guideProgram('ts');
  expect(promised.length).toBeGreaterThan(10);

  const redis = await RedisServer.start();
  try {
    expect(await runProgram(program, { REDIS_URL: redis.url })).toEqual([0, promised.join('')]);
  } finally {
    await redis.stop();
  }
});
