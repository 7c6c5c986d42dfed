// What /docs fills in. A body that Swagger UI makes up from a schema would end a sale or be refused.
import type { Parameter } from './operation.js';

const PRODUCT = 'docs-example';
const [BUYER, BLOCKED_BUYER] = ['u1', 'u2'];
/** The second has no units, so that an entry for it waits. */
const [IN_STOCK, SOLD_OUT] = ['42', '43'];

export const ABOUT_EXAMPLES =
  `The first example makes the rehearsal product \`${PRODUCT}\`, and the others use it, from top to bottom. Paste in ` +
  "an order's id from a purchase. To delete the product, type its id and set `force`.";

const BODIES: Record<string, object> = {
  'put /products/{id}': {
    variants: [
      { id: IN_STOCK, stock: 100 },
      { id: SOLD_OUT, stock: 0 },
    ],
    price: 9900,
    currency: 'EUR',
    holdSeconds: 300,
    waitingList: true,
    rehearsal: true,
  },
  'patch /products/{id}': { holdSeconds: 600 },
  'post /products/{id}/restock': { variantId: IN_STOCK, delta: 10 },
  'put /products/{id}/stock': { variants: [{ id: IN_STOCK, total: 120 }] },
  'put /products/{id}/variants/{variantId}': { price: 12900 },
  'post /seckill': { productId: PRODUCT, buyerId: BUYER, variantId: IN_STOCK },
  'post /products/{id}/entries': { buyerId: BUYER, variantId: SOLD_OUT },
  'post /products/{id}/blocked-buyers': { buyerIds: [BLOCKED_BUYER] },
  // The page replaces this by a time that is soon.
  'post /products/{id}/orders/{orderId}/extend': { expiresAt: '2026-01-01T20:15:00Z' },
  // Null would resend the whole history of whichever product the reader names.
  'put /products/{id}/webhook-cursor': { after: "an event's id" },
};

export function exampleBody(method: string, path: string): object {
  return BODIES[`${method} ${path}`] ?? {};
}

/** For the parameters that a call needs. Deletion has none, since the examples after it need the product. */
export function exampleParameter(method: string, path: string, { name, required }: Parameter): unknown {
  if (path === '/orders' && name === 'buyerId') return BUYER;
  if (!required || (method === 'delete' && path === '/products/{id}')) return undefined;
  return {
    id: PRODUCT,
    ids: [PRODUCT],
    buyerId: path.includes('/blocked-buyers') ? BLOCKED_BUYER : BUYER,
    variantId: IN_STOCK,
    'Idempotency-Key': 'delivery-1',
  }[name];
}
