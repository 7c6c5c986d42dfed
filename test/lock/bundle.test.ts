import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { build } from 'esbuild';
import { Child } from '../support/child.js';
import { RedisServer } from '../support/redis-server.js';
import { finished, scratchFolder } from '../support/seckill-command.js';

test("the build's lock works bundled, away from its Lua files", async () => {
  const [redis, folder] = [await RedisServer.start(), scratchFolder()];
  try {
    const contents = `require('./dist/lock/core/index.js').LockService.create({ url: '${redis.url}' })
      .then((locks) => locks.withLock('a', () => console.log('in')).finally(() => locks.close()));`;
    const outfile = join(folder, 'bundle.cjs');
    await build({ stdin: { contents, resolveDir: '.' }, bundle: true, platform: 'node', outfile });
    expect(await finished(new Child(process.execPath, [outfile]))).toMatchObject({ code: 0, output: 'in\n' });
  } finally {
    await rm(folder, { recursive: true });
    await redis.stop();
  }
});
