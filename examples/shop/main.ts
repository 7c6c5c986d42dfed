// Runs the storefront over a demo of its own, which has buyer tokens on and keeps nothing afterwards.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { program } from 'commander';
import { Shop } from './shop.js';
import { site } from './site.js';

const { port, ports, opensIn } = program
  .name('npm run shop --')
  .option('--port <port>', "the storefront's port", '3000')
  .option('--ports <list>', "the instances' ports", '3001,3002')
  .option('--opens-in <seconds>', 'the time until the drop', '45')
  .parse()
  .opts<Record<'port' | 'ports' | 'opensIn', string>>();

const origin = `http://127.0.0.1:${port}`;
const instances = ports.split(',').map((each) => `http://127.0.0.1:${each}`);
const secrets = {
  ADMIN_TOKEN: randomBytes(16).toString('hex'),
  BUYER_JWT_SECRET: randomBytes(32).toString('hex'),
  WEBHOOK_SECRET: `whsec_${randomBytes(32).toString('base64')}`,
};

const shop = new Shop(
  { ...secrets, SECKILL_URL: instances },
  {
    ship: ({ id, productId, buyerId }) => console.log(`Ship order ${id} of ${productId} to ${buyerId}.`),
    returnPayment: ({ id }) => console.log(`Return the payment ${id}, which came too late.`),
  },
);
await once(site(shop, instances).listen(Number(port), '127.0.0.1'), 'listening').catch((error: Error) =>
  program.error(`${error.message}. Choose another port: npm run shop -- --port 3100`),
);

const folder = mkdtempSync(join(tmpdir(), 'seckill-shop-'));
const seckill = fileURLToPath(
  new URL('dist/cli/seckill.js', import.meta.resolve('nest-seckill/package.json')),
);
const demo = spawn(process.execPath, [seckill, 'demo', '--ports', ports], {
  cwd: folder,
  // Detached, so that Ctrl-C reaches it only once, through this process.
  detached: true,
  stdio: ['ignore', 'pipe', 'inherit'],
  env: {
    ...secrets,
    PATH: process.env.PATH,
    DEMO: 'true',
    WARM_UP: 'false',
    CORS_ORIGINS: `${origin},http://localhost:${port}`,
    WEBHOOK_URL: `${origin}/webhook`,
  },
});
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => demo.kill());
process.on('exit', () => demo.kill());
demo.on('exit', (code) => {
  rmSync(folder, { recursive: true, force: true });
  process.exit(code ?? 1);
});

let welcome = '';
await new Promise<void>((resolve) => {
  demo.stdout.on('data', (text: Buffer) => {
    // After the welcome comes the instances' log.
    if (welcome.includes('Ctrl-C')) return void process.stdout.write(text);
    welcome += String(text);
    if (welcome.includes('Ctrl-C')) resolve();
  });
});

const terms = {
  startsAt: new Date(Date.now() + Number(opensIn) * 1000),
  perBuyerLimit: 1,
  holdSeconds: 300,
  currency: 'EUR',
  publicMetadata: ['name'],
};
const sizes = (stock: Record<string, number>) =>
  Object.entries(stock).map(([id, units]) => ({ id, stock: units }));
await shop.sale.createProduct('runner', {
  ...terms,
  draw: true,
  price: 12900,
  metadata: { name: 'Runner One' },
  variants: sizes({ 40: 3, 41: 5, 42: 8, 43: 5, 44: 1 }),
});
await shop.sale.createProduct('tee', {
  ...terms,
  price: 3500,
  metadata: { name: 'Launch Tee' },
  variants: sizes({ S: 10, M: 20, L: 20, XL: 0 }),
});

console.log(`
The drop opens in ${opensIn} seconds. Each browser, and each private window, is another buyer.

  Storefront   ${origin}
  Dashboard    ${instances[0]}/dashboard
  Admin token  ${secrets.ADMIN_TOKEN}
${welcome.match(/^ *Instance .*/gm)?.join('\n')}

Ctrl-C stops everything.`);
