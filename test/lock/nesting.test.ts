import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { Child } from '../support/child.js';
import { PostgresServer } from '../support/postgres-server.js';

const HERE = fileURLToPath(new URL('.', import.meta.url));
const AWAITED =
  'await return deep returned afterWork later then catch finally all allSettled race emitAsync transaction';
const TIMED_OUT = expect.stringMatching(/^LockTimeoutError: .*inside the holder.*reentrant: true/);

let postgres: PostgresServer;
let folder: string;
beforeAll(async () => {
  postgres = await PostgresServer.start({ fsync: 'off' });
  // Inside the checkout, the bundle finds Nest.
  folder = await mkdtemp(join(HERE, 'guide-'));
});
afterAll(() => Promise.all([postgres.stop(), rm(folder, { recursive: true })]));

test.each([false, true])(
  'a nested call re-enters only while its holder awaits it (minified: %p)',
  async (minify) => {
    const outfile = join(folder, `${minify}.js`);
    await build({
      entryPoints: [join(HERE, 'nesting.fixture.ts')],
      alias: { 'nest-seckill/lock': join(HERE, '../../dist/lock/index.js') },
      packages: 'external',
      bundle: true,
      platform: 'node',
      format: 'esm',
      minify,
      outfile,
    });
    const child = new Child(process.execPath, [outfile, postgres.url]);
    expect([await child.exited, child.output]).toEqual([0, expect.stringMatching(/^\{.*\}\n$/)]);
    const expected = {
      awaited: Object.fromEntries(AWAITED.split(' ').map((shape) => [shape, true])),
      hidden: { rxjs: TIMED_OUT, twoReactions: TIMED_OUT },
      hiddenButAllowed: { rxjs: true, twoReactions: true },
      points: 100,
    };
    expect(JSON.parse(child.stdout)).toEqual({ decorated: expected, service: expected });
  },
);
