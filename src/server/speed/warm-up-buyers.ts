// The warm-up's crowd, which runs in a thread of its own. V8 discards compiled code that meets something new,
// so the requests vary as real ones do: in their headers, their fields, their answers and their connections.
import { workerData } from 'node:worker_threads';
import { createSigner } from 'fast-jwt';
import { httpRequest } from '../crowd/connection.js';
import { Crowd } from '../crowd/crowd.js';

export interface Script {
  ports: number[];
  /** On `Date.now()`. */
  endsAt: number;
  adminToken: string;
  /** It is set if buyer tokens are on. */
  jwtSecret: string | undefined;
  /** Every product's id starts with it. */
  prefix: string;
}

/** Each wave opens new connections. Both ends of them count toward this process's limit on open files. */
const WAVES = { count: 40, connections: 150, buyers: 450 };

const CLIENTS = [
  {},
  { Connection: 'keep-alive', 'Content-Type': 'application/json; charset=utf-8' },
  { 'User-Agent': 'warm-up', Accept: '*/*' },
  { Accept: 'application/json', 'Accept-Language': 'en', 'User-Agent': 'warm-up', Cookie: 'a=1' },
  { 'X-Forwarded-For': '192.0.2.1', 'X-Forwarded-Proto': 'https', 'X-Request-Id': 'warm-up' },
];

const { ports, endsAt, adminToken, jwtSecret, prefix } = workerData as Script;
const urls = ports.map((port) => new URL(`http://127.0.0.1:${port}`));
const AS_SHOP = { Authorization: `Bearer ${adminToken}` };
const sign = jwtSecret ? createSigner({ key: jwtSecret, expiresIn: 60_000 }) : undefined;

const [instant, held, soldOut, scheduled] = [1, 2, 3, 4].map((n) => prefix + n);
const [past, future] = [new Date(0), new Date(Date.now() + 3_600_000)];
const PRODUCTS = [
  [instant, { stock: 1_000_000 }],
  [held, { stock: 1_000_000, perBuyerLimit: 10_000, holdSeconds: 600, startsAt: past, endsAt: future }],
  [soldOut, { stock: 1 }],
  [scheduled, { stock: 1, startsAt: future }],
] as const;

function http(method: string, path: string, headers: object, fields?: object): string {
  if (!fields) return httpRequest(urls[0]!, method, path, headers);
  const asJson = { 'Content-Type': 'application/json', ...headers };
  return httpRequest(urls[0]!, method, path, asJson, JSON.stringify(fields));
}

function purchase(n: number): string {
  const productId = [instant, held, instant, soldOut, held, soldOut, instant, scheduled][n % 8];
  const headers: Record<string, string | undefined> = { ...CLIENTS[(n % 19) % CLIENTS.length] };
  const fields: Record<string, unknown> = { productId };
  const usesToken = sign && n % 7 > 1;
  if (usesToken) headers.Authorization = `Bearer ${sign({ sub: `buyer-${n}` })}`;
  else if (sign || n % 7 === 0) Object.assign(headers, AS_SHOP);
  if (!usesToken && (productId === held || n % 11 < 4)) fields.buyerId = `buyer-${n}`;
  if (n % 3 > 0) headers['Idempotency-Key'] = `key-${n}`;
  if (n % 13 < 3) fields.quantity = 1;
  return http('POST', '/seckill', headers, fields);
}

function otherRequest(n: number): string {
  return [
    http('GET', `/products/${instant}`, CLIENTS[n % CLIENTS.length]!),
    http('GET', `/products/${scheduled}`, {}),
    http('GET', '/health/ready', {}),
    http('POST', `/products/${held}/restock`, { ...AS_SHOP, 'Idempotency-Key': `key-${n}` }, { delta: 1 }),
    http('PATCH', `/products/${instant}`, AS_SHOP, { paused: false }),
    http('POST', `/seckill?productId=${instant}&buyerId=buyer-${n}`, AS_SHOP),
    http('PUT', `/products/${instant}-${n}`, AS_SHOP, n % 2 ? { stock: 1 } : { stock: 1, holdSeconds: 60 }),
    http('POST', `/products/${held}/orders/o1-0000000000000000/confirm`, AS_SHOP),
    http('POST', `/products/${held}/orders/o1-0000000000000000/cancel`, AS_SHOP),
  ][n % 9]!;
}

async function sendWave(buyers: number, request: (buyer: number) => string): Promise<void> {
  const crowd = new Crowd(urls, WAVES.connections);
  await crowd.run({
    buyers,
    request,
    onResult: (_, result) => {
      if (typeof result === 'string') throw new Error(`A request got ${result}.`);
      if (![200, 201, 404, 409].includes(result.status)) throw new Error(`A request got ${result.body}.`);
    },
  });
  crowd.close();
}

const creations = PRODUCTS.flatMap(([id, terms]) =>
  urls.map(() => http('PUT', `/products/${id}`, AS_SHOP, terms)),
);
await sendWave(creations.length, (n) => creations[n]!);
let sent = 0;
for (let wave = 0; wave < WAVES.count; wave++) {
  await sendWave(WAVES.buyers, () => (++sent % 17 === 0 ? otherRequest(sent) : purchase(sent)));
  if (Date.now() > endsAt) break;
}
