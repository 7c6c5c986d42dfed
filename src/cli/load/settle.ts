import { setTimeout as sleep } from 'node:timers/promises';
import type { ShopClient } from '../shop-client.js';
import { readAnswer, type Answer, type Ledger } from './ledger.js';

const AT_ONCE = 32;
const RETRY_MS = 100;
const REQUEST_TIMEOUT_MS = 10_000;
const GIVE_UP_AFTER_MS = 20_000;

const isFinal = ({ outcome, code }: Answer): boolean =>
  outcome === 'ordered' || outcome === 'refused' || code === 'unknown_product';

/**
 * Repeats each purchase whose outcome is unknown, under its key, until it is an order or a refusal,
 * as a storefront must. `busy` settles nothing here: it speaks of the repeat, not of the first try.
 */
export async function settle(instances: ShopClient[], ledger: Ledger): Promise<void> {
  const queue = [...ledger.open].values();
  let lastProgressAt = performance.now();

  const work = async (): Promise<void> => {
    // It stays with an instance that answers.
    let turn = 0;
    for (const purchase of queue) {
      while (ledger.open.has(purchase)) {
        if (performance.now() - lastProgressAt > GIVE_UP_AFTER_MS) return;
        const answer = await repeat(instances[turn % instances.length]!, ledger, purchase);
        if (answer && isFinal(answer)) {
          ledger.close(purchase, answer);
          lastProgressAt = performance.now();
        } else {
          turn++;
          await sleep(RETRY_MS);
        }
      }
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, work));
}

async function repeat(instance: ShopClient, ledger: Ledger, purchase: number): Promise<Answer | undefined> {
  const { headers, body } = ledger.request(purchase);
  try {
    const response = await fetch(`${instance.url}/seckill`, {
      method: 'POST',
      headers: { ...instance.headers, ...headers },
      body,
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
    const name = response.headers.get('seckill-instance') ?? undefined;
    return readAnswer(response.status, await response.text(), name);
  } catch {
    return undefined;
  }
}
