// What /docs fills in. A body that Swagger UI makes up from a schema would end a sale or be refused.
import { DEMO_PRODUCT } from '../../contract/demo.js';

/** The examples that make, change or erase something do so on a product of their own. */
const OWN_PRODUCT = 'docs-example';
const BUYER = 'u1';
const VARIANT = '42';

export const ABOUT_EXAMPLES =
  `The examples buy and read the demo's \`${DEMO_PRODUCT}\`. Those of variants, entries and deletion use ` +
  `\`${OWN_PRODUCT}\`, which the example of PUT /products/{id} makes. Those of PATCH and restock change nothing ` +
  'until you edit them.';

const BODIES: Record<string, object> = {
  'post /seckill': { productId: DEMO_PRODUCT },
  'put /products/{id}': {
    variants: [{ id: VARIANT, stock: 0 }],
    price: 9900,
    currency: 'EUR',
    perBuyerLimit: 1,
    holdSeconds: 300,
    waitingList: true,
  },
  'post /products/{id}/restock': { delta: 0 },
  'put /products/{id}/variants/{variantId}': { price: 12900 },
  'put /products/{id}/webhook-cursor': { after: null },
  'post /products/{id}/entries': { buyerId: BUYER, variantId: VARIANT },
  // The page replaces this by a time that is soon.
  'post /products/{id}/orders/{orderId}/extend': { expiresAt: '2026-01-01T20:15:00Z' },
};

export function exampleBody(method: string, path: string): object {
  return BODIES[`${method} ${path}`] ?? {};
}

/** For a parameter that is required. An order's id has none, since it comes from a purchase. */
export function exampleParameter(method: string, path: string, name: string): unknown {
  const id =
    method === 'put' || method === 'delete' || path.includes('/entries') ? OWN_PRODUCT : DEMO_PRODUCT;
  return { id, ids: [DEMO_PRODUCT], buyerId: BUYER, variantId: VARIANT }[name];
}
