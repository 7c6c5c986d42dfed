import { cp, mkdir, mkdtemp, readdir, rm, symlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from '../support/child.js';
import { freePort } from '../support/ports.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PEERS = { postgres: 'pg', zookeeper: 'node-zookeeper-client' };

test('without its optional peers the lock works, and their backends name the package to install', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'seckill-peers-'));
  try {
    for (const name of ['dist', 'package.json'])
      await cp(join(ROOT, name), join(folder, name), { recursive: true });
    await mkdir(join(folder, 'node_modules'));
    for (const name of await readdir(join(ROOT, 'node_modules'))) {
      if (Object.values(PEERS).includes(name)) continue;
      await symlink(join(ROOT, 'node_modules', name), join(folder, 'node_modules', name));
    }
    const port = await freePort();
    const urls = ['memory:', ...Object.keys(PEERS).map((scheme) => `${scheme}://127.0.0.1:${port}`)];
    const program = `
      import { LockService } from 'nest-seckill/lock';
      for (const url of ${JSON.stringify(urls)}) {
        console.log(await LockService.create({ url }).then((locks) => locks.close().then(() => 'opened'), String));
      }`;
    const child = new Child(process.execPath, ['--input-type=module', '-e', program], { cwd: folder });
    await child.exited;
    expect(child.output.trim().split('\n')).toEqual([
      'opened',
      ...Object.values(PEERS).map((name) => expect.stringMatching(`^LockUsageError: .*npm install ${name}$`)),
    ]);
  } finally {
    await rm(folder, { recursive: true });
  }
});
