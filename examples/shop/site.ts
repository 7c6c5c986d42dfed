import { randomBytes } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import express, { type Express, type Request, type Response } from 'express';
import type { Shop } from './shop.js';

/** A stand-in for the shop's sign-in: each browser is a new customer. */
function buyerOf(request: Request, response: Response): string {
  const known = /\bbuyer=(guest-\w+)/.exec(request.headers.cookie ?? '')?.[1];
  const buyerId = known ?? `guest-${randomBytes(8).toString('hex')}`;
  response.cookie('buyer', buyerId, { httpOnly: true, sameSite: 'lax' });
  return buyerId;
}

/** The shop's web site. The page buys from the `instances` directly, so a crowd never comes here. */
export function site(shop: Shop, instances: string[]): Express {
  const app = express();
  app.use(express.static(fileURLToPath(new URL('page', import.meta.url))));

  app.get('/session', async (request, response) => {
    const token = await shop.tokenFor(buyerOf(request, response));
    response.set('Cache-Control', 'no-store').json({ instances, token });
  });

  // A stand-in for a payment provider, which would take the money and then report it.
  app.post('/pay/:productId/:orderId', async (request, response) => {
    const { productId, orderId } = request.params;
    const { amount } = await shop.sale.getOrder(productId, orderId, { buyerId: buyerOf(request, response) });
    await shop.paid({ id: `stand-in-${orderId}`, productId, orderId, amount });
    response.sendStatus(204);
  });

  app.post('/webhook', (request, response) =>
    shop.receive(request).then(
      () => response.sendStatus(204),
      () => response.sendStatus(400),
    ),
  );
  return app;
}
