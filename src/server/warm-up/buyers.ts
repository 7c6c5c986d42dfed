// The warm-up's crowd, which runs in a thread of its own. V8 discards compiled code that meets something new,
// so the requests vary as real ones do: in their headers, their fields, their answers and their connections.
import { workerData } from 'node:worker_threads';
import { Crowd } from '../crowd/crowd.js';
import type { ProductIds } from './rehearsal-sale.js';

export interface Script {
  url: string;
  /** On `Date.now()`. */
  endsAt: number;
  adminToken: string;
  buyerTokens: string[];
  productIds: ProductIds;
}

/** Each wave opens new connections. Both ends of them count toward this process's limit on open files. */
const WAVES = { count: 40, connections: 150, buyers: 450 };

const CLIENTS = [
  [],
  ['Connection: keep-alive'],
  ['User-Agent: warm-up', 'Accept: */*'],
  ['Accept: application/json', 'Accept-Language: en', 'User-Agent: warm-up', 'Cookie: a=1'],
  ['X-Forwarded-For: 192.0.2.1', 'X-Forwarded-Proto: https', 'X-Request-Id: warm-up'],
];

const { url, endsAt, adminToken, buyerTokens, productIds } = workerData as Script;
const { instant, held, soldOut, scheduled } = productIds;
const AS_SHOP = `Authorization: Bearer ${adminToken}`;

function http(line: string, headers: string[], fields?: object): string {
  const body = fields ? JSON.stringify(fields) : '';
  const about = fields ? ['Content-Type: application/json', `Content-Length: ${body.length}`] : [];
  return [`${line} HTTP/1.1`, 'Host: warm-up', ...headers, ...about, '', body].join('\r\n');
}

function purchase(n: number): string {
  const productId = [instant, held, instant, soldOut, held, soldOut, instant, scheduled][n % 8];
  const headers = [...CLIENTS[n % CLIENTS.length]!];
  const fields: Record<string, unknown> = { productId };
  const usesToken = buyerTokens.length > 0 && n % 7 > 1;
  if (usesToken) headers.push(`Authorization: Bearer ${buyerTokens[n % buyerTokens.length]}`);
  else if (buyerTokens.length > 0 || n % 7 === 0) headers.push(AS_SHOP);
  if (!usesToken && (productId === held || n % 11 < 4)) fields.buyerId = `buyer-${n}`;
  if (n % 3 > 0) headers.push(`Idempotency-Key: key-${n}`);
  if (n % 13 < 3) fields.quantity = 1;
  return http('POST /seckill', headers, fields);
}

function otherRequest(n: number): string {
  return [
    http(`GET /products/${instant}`, CLIENTS[n % CLIENTS.length]!),
    http(`GET /products/${scheduled}`, []),
    http('GET /health/ready', []),
    http(`POST /products/${held}/restock`, [AS_SHOP], { delta: 1 }),
    http(`PATCH /products/${instant}`, [AS_SHOP], { paused: false }),
    http(`POST /seckill?productId=${instant}&buyerId=buyer-${n}`, [AS_SHOP]),
    http(`PUT /products/${instant}-${n}`, [AS_SHOP], n % 2 ? { stock: 1 } : { stock: 1, holdSeconds: 60 }),
    http(`POST /products/${held}/orders/o1-0000000000000000/confirm`, [AS_SHOP]),
    http(`POST /products/${held}/orders/o1-0000000000000000/cancel`, [AS_SHOP]),
  ][n % 9]!;
}

let sent = 0;
for (let wave = 0; wave < WAVES.count && Date.now() < endsAt; wave++) {
  const crowd = new Crowd([new URL(url)], WAVES.connections);
  await crowd.arrive({
    buyers: WAVES.buyers,
    startsAt: 0,
    overMs: 0,
    request: () => (++sent % 17 === 0 ? otherRequest(sent) : purchase(sent)),
    onResult: (_, result) => {
      if (typeof result === 'string') throw new Error(`A request got ${result}.`);
      if (![200, 201, 404, 409].includes(result.status)) throw new Error(`A request got ${result.body}.`);
    },
  });
  crowd.close();
}
