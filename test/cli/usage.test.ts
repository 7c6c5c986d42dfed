import { readFileSync } from 'node:fs';
import { baseUrl, portList } from '../../src/cli/arguments.js';
import { freePort } from '../support/ports.js';
import { runSeckill } from '../support/seckill-command.js';

test('--version and --help', async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await runSeckill(['--version'])).toMatchObject({ code: 0, output: `${version}\n` });
  const help = await runSeckill(['--help']);
  expect(help.stdout).toMatch(/demo[^]*serve[^]*load[^]*audit/);
  expect(help.code).toBe(0);
});

test.each([
  [['lod'], /Did you mean load/],
  [['demo', '--stock', '1.5'], /--stock.*whole number/],
  [['demo', '--ports', '9000,9000'], /different port for each instance/],
  [['load'], /No demo is running in this folder.*npx seckill demo/],
  [['audit', '--url', 'http://me:hunter2@127.0.0.1:1'], /must look like http:\/\/127.0.0.1:8888/],
  [['serve'], /REDIS_URL/],
])('seckill %j fails with what to do next', async (args, advice) => {
  const { code, output } = await runSeckill(args);
  expect(output).toMatch(advice);
  expect(output).not.toMatch(/^\s+at |hunter2/m);
  expect(code).toBe(1);
});

test('an address where nothing listens is named', async () => {
  const port = await freePort();
  const { code, output } = await runSeckill(['load', `${port}`, '--token', 'any']);
  expect(output).toMatch(`No answer from http://127.0.0.1:${port} (ECONNREFUSED). Check the URL`);
  expect(code).toBe(1);
});

test.each([
  ['8888', 'http://127.0.0.1:8888'],
  ['localhost:8888', 'http://localhost:8888'],
  [' HTTP://127.0.0.1:8888/ ', 'http://127.0.0.1:8888'],
  ['http://127.0.0.1:8888/seckill?productId=product001', 'http://127.0.0.1:8888'],
  ['https://shop.example/sale/', 'https://shop.example/sale'],
])('the address %j means %s', (typed, url) => expect(baseUrl(typed)).toBe(url));

test('ports may have spaces between them', () => expect(portList('8888, 8889')).toEqual([8888, 8889]));
