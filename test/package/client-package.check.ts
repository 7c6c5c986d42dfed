import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Instance } from '../support/instance.js';
import { scratchFolder } from '../support/seckill-command.js';
import { install, installedIn, run } from './project.js';

const checkout = resolve('.');
const scratch = scratchFolder();
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test('nest-seckill-client installs alone, and buys as ESM and as CommonJS, with types', async () => {
  const cwd = join(scratch, 'client');
  const packed = (await run(checkout, 'npm', 'run', '--silent', 'pack:client', '--', scratch)).trim();
  await install(cwd, join(scratch, packed));
  expect(Object.keys(installedIn(cwd))).toEqual(['node_modules/nest-seckill-client']);

  const program = readFileSync('test/package/storefront.ts', 'utf8').replace(
    'nest-seckill/',
    'nest-seckill-',
  );
  const copies = ['storefront.mts', 'storefront.cts'];
  for (const copy of copies) writeFileSync(join(cwd, copy), program);
  const tsc = join(checkout, 'node_modules/.bin/tsc');
  await run(cwd, tsc, ...'--strict --module node16 --lib es2022,dom'.split(' '), ...copies);
  const instance = await Instance.start({ STORE_URL: 'memory:', DEMO: 'true' });
  try {
    for (const file of ['storefront.mjs', 'storefront.cjs']) {
      const call = `import('./${file}').then((m) => m.buy('${instance.url}')).then(JSON.stringify).then(console.log)`;
      expect(JSON.parse(await run(cwd, 'node', '-e', call))).toEqual([1, 'unknown_product']);
    }
  } finally {
    await instance.stop();
  }
}, 120_000);
