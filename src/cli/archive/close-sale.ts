import { setTimeout as sleep } from 'node:timers/promises';
import type { ProductView, SeckillClient } from '../../client/index.js';
import { counted } from '../wording.js';

const POLL_MS = 500;
const REPORT_EVERY_MS = 5000;

/** Ends the sale now, by the store's clock. */
export async function endSale(shop: SeckillClient, productId: string): Promise<void> {
  const { state, startsAt, serverTime } = await shop.getProduct(productId);
  if (state === 'ended') return;
  const now = Date.parse(serverTime);
  // A sale cannot end before it starts.
  const start = startsAt !== null && Date.parse(startsAt) >= now ? { startsAt: new Date(now - 1) } : {};
  await shop.updateProduct(productId, { ...start, endsAt: serverTime });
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
export async function pendingWork(shop: SeckillClient, { id, state, held }: ProductView): Promise<string> {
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
