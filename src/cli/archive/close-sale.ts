import { setTimeout as sleep } from 'node:timers/promises';
import type { ProductView, SeckillClient } from '../../client/index.js';
import { counted } from '../wording.js';

const POLL_MS = 500;
const REPORT_EVERY_MS = 5000;

/** Ends the sale now, by the store's clock, unless some of it is still to come. */
export async function endSale(shop: SeckillClient, productId: string): Promise<void> {
  const product = await shop.getProduct(productId);
  const { state, startsAt, serverTime, variants = [], groups = [] } = product;
  if (state === 'ended') return;
  const live = variants.filter((variant) => variant.state !== 'ended');
  const levels = [product, ...groups.filter(({ id }) => live.some(({ group }) => group === id)), ...live];
  const coming = levels.find((level) => level.startsAt && level.startsAt > serverTime);
  if (coming) {
    const cure =
      'To call it off, first end it in the dashboard, or by a PATCH of endsAt to the present time.';
    throw new Error(`${JSON.stringify(coming.id)} does not open until ${coming.startsAt}. ${cure}`);
  }
  await shop.updateProduct(productId, { endsAt: serverTime, expect: { startsAt } });
  console.log(`Ended the sale at ${serverTime}.`);
}

/** Waits until no unit is on hold and every webhook is delivered. */
export async function waitUntilSettled(
  shop: SeckillClient,
  productId: string,
  seconds: number,
): Promise<void> {
  const deadline = performance.now() + seconds * 1000;
  for (let reportAt = 0; ; await sleep(POLL_MS)) {
    const pending = await pendingWork(shop, await shop.getProduct(productId));
    if (!pending) return;
    if (performance.now() >= deadline)
      throw new Error(`After ${seconds} s of --wait, there remain ${pending}.`);
    if (performance.now() < reportAt) continue;
    console.log(`Waiting for ${pending}.`);
    reportAt = performance.now() + REPORT_EVERY_MS;
  }
}

/** What an ended sale still has to do, in words. It is empty if there is nothing. */
async function pendingWork(shop: SeckillClient, { id, state, held }: ProductView): Promise<string> {
  if (state !== 'ended') throw new Error('Someone has opened the sale again.');
  const pending = held > 0 ? [`${counted(held, 'unit')} on hold`] : [];
  for await (const { productId, undelivered, lastError } of shop.iterateWebhookBacklog()) {
    if (productId !== id) continue;
    const cause = lastError ? ` (the last delivery failed: ${lastError})` : '';
    if (undelivered > 0) pending.push(counted(undelivered, 'undelivered event') + cause);
    break;
  }
  return pending.join(' and ');
}
