import { setTimeout as sleep } from 'node:timers/promises';
import type { Counter } from './counter.js';
import type { Dice } from './dice.js';
import type { Product } from './products.js';

export const OPENS_IN_MS = 600;
const ENTRANTS = 30;
const SCRIPTS = 5;

/** Small draws, one after another, so that faults meet entries and openings at every stage. */
export class Draws {
  readonly held: Product[] = [];

  constructor(
    private readonly counter: Counter,
    private readonly name: string,
  ) {}

  /** Most buyers enter before the opening and some after it, while scripts try to buy at the opening. */
  async holdOne(dice: Dice) {
    const { counter } = this;
    const [productId, stock] = [`${this.name}-${this.held.length + 1}`, dice.between(5, ENTRANTS)];
    const path = `/products/${productId}`;
    const terms = { stock, draw: true, startsAt: new Date(Date.now() + OPENS_IN_MS) };
    this.held.push({ id: productId, stock });
    const made = await counter.insist(
      { action: 'create', productId },
      { method: 'PUT', path, body: terms },
      dice,
    );
    if (made.outcome !== 'ok') return sleep(OPENS_IN_MS);

    const visit = async (who: number) => {
      const buyerId = `${who}`;
      const enters = who <= ENTRANTS;
      await sleep(enters ? dice.between(0, 1.3 * OPENS_IN_MS) : OPENS_IN_MS + dice.between(-20, 20));
      const call = enters
        ? { method: 'POST', path: `${path}/entries`, body: { buyerId } }
        : { method: 'POST', path: '/seckill', body: { productId, buyerId }, key: 'script' };
      await counter.insist({ action: enters ? 'enter' : 'buy', productId, who, units: 1 }, call, dice);
    };
    await Promise.all(Array.from({ length: ENTRANTS + SCRIPTS }, (_, i) => visit(i + 1)));
  }
}
