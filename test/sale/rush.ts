import { Agent, request } from 'node:http';
import type { Answer, Instance } from '../support/instance.js';
import { allPages, crowd, tally } from '../support/shop.js';

/** A purchase through node:http, which leaves more of the CPU to the instances than fetch does. */
function buy(agent: Agent, instance: Instance, productId: string) {
  return new Promise<Answer>((resolve, reject) => {
    const call = request(
      `${instance.url}/seckill?productId=${productId}`,
      { method: 'POST', agent },
      (response) => {
        let text = '';
        response.on('data', (chunk) => (text += chunk));
        response.on('end', () =>
          resolve({ status: response.statusCode!, body: JSON.parse(text), headers: new Headers() }),
        );
      },
    );
    call.on('error', reject).end();
  });
}

/** 5,000 requests over two instances for 1,000 units sell exactly those. */
export async function expectExactSale(a: Instance, b: Instance) {
  expect((await a.shop('PUT', '/products/rush', { stock: 1000 })).status).toBe(201);
  const agent = new Agent({ keepAlive: true });
  const answers = await crowd(5000, 200, (i) => buy(agent, i % 2 ? a : b, 'rush')).finally(() =>
    agent.destroy(),
  );

  expect(tally(answers)).toEqual({ 201: 1000, sold_out: 4000 });
  const won = answers.filter(({ status }) => status === 201).map(({ body }) => body);
  expect(new Set(won.map(({ order }) => order.id)).size).toBe(1000);
  expect(new Set(won.map(({ remaining }) => remaining)).size).toBe(1000);
  const stored = await allPages(b, '/products/rush/orders');
  expect(stored.map(({ id }) => id).sort()).toEqual(won.map(({ order }) => order.id).sort());
  expect((await a.call('GET', '/products/rush')).body).toMatchObject({
    available: 0,
    sold: 1000,
    state: 'sold_out',
  });
  expect((await b.shop('GET', '/products/rush/audit')).body).toMatchObject({ ok: true });
}
