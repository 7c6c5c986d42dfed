import { commandLine, counted, figure, table } from '../wording.js';
import type { ProductView } from '../../client/index.js';
import type { DemoInstance } from './instance.js';
import type { OwnStore } from './own-store.js';

export interface Welcome {
  product: ProductView;
  instances: DemoInstance[];
  /** Left out when they are the user's own, and so secret. */
  token: string | undefined;
  /** The demo's own server, or the variable that names the user's. */
  store: OwnStore | 'STORE_URL' | 'REDIS_URL';
  /** What follows `demo` to run this one again. */
  demoArgs: string[];
  buyersNeedToken: boolean;
}

/** What is running, and lines to paste into another terminal. */
export function welcome({ product, instances, token, store, demoArgs, buyersNeedToken }: Welcome): string {
  const urls = instances.map(({ url }) => url);
  const [first, last] = [urls[0], urls.at(-1)];
  const onEach = (path: string): string => urls.map((url) => `'${url}${path}'`).join(' ');
  const asShop = `-H "Authorization: Bearer ${token ?? '$ADMIN_TOKEN'}"`;
  const asBuyer = buyersNeedToken ? `${asShop} ` : '';
  const json = (body: object): string => `-H 'Content-Type: application/json' -d '${JSON.stringify(body)}'`;
  const curl = "curl -w '\\n'";

  const facts = table([
    ...instances.map(({ url, process }): [string, string] => ['Instance', `${url} (process ${process.pid})`]),
    ['Dashboard', `${first}/dashboard`],
    ['API docs', `${first}/docs`],
    ['Admin token', token ?? 'your ADMIN_TOKEN (export it where you paste the lines below)'],
    describeStore(store),
  ]);
  const startAfresh =
    product.available === 0 ? ` To start afresh: ${commandLine('demo', ...demoArgs, '--reset')}` : '';

  return `
The sale is on: ${product.id} has ${figure(product.available)} of ${counted(product.total, 'unit')} left.${startAfresh}

${facts}

Buy one:
  ${curl} ${first}/seckill ${asBuyer}${json({ productId: product.id, buyerId: 'alice' })}
Send a crowd of 1,000:
  npx autocannon -c 50 -a 1000 -m POST ${asBuyer}${onEach(`/seckill?productId=${product.id}`)}
See the stock:
  ${curl} ${last}/products/${product.id}
Restock:
  ${curl} ${first}/products/${product.id}/restock ${asShop} -H "Idempotency-Key: $(date +%s)" ${json({ delta: 100 })}
Watch the lock let one slow request in and turn the others away:
  curl -w '\\n' --parallel --parallel-immediate --no-progress-meter ${onEach('/deduct-stock?workMs=1000')}
Run a load test that checks every order:
  ${commandLine('load')}

Ctrl-C stops everything.
`;
}

function describeStore(store: Welcome['store']): [string, string] {
  if (typeof store === 'string') return [store === 'REDIS_URL' ? 'Redis' : 'Store', `your ${store}`];
  return [store.program.name, `${store.url} (data in ${store.program.folder})`];
}
