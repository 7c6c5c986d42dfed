import { setTimeout as sleep } from 'node:timers/promises';
import { until } from '../support/until.js';
import { Counter } from './counter.js';
import { Dice } from './dice.js';
import { Draws } from './draws.js';
import { basketOf, type Product } from './products.js';

/** A visit that takes longer goes on by itself, so buyers keep coming while others are stuck. */
const NEXT_VISIT_MS = 300;
const LATE_PAYMENT_MS = 1100;
const MAX_VISITS = 3000;
const RECOVERY_MS = 60_000;

export interface CrowdOptions {
  seed: number;
  clients: number;
  /** Between a client's visits. */
  pauseMs?: number;
}

/** Buyers who buy, confirm, cancel and enter draws, and a shop that refunds, restocks and follows the feed. */
export class Crowd {
  readonly counter: Counter;
  readonly draws: Draws;
  private readonly loops: Promise<void>[];
  private readonly visits = new Set<Promise<void>>();
  private lastNumber = 0;
  private leaving = false;

  constructor(
    ports: number[],
    readonly products: Product[],
    { seed, clients, pauseMs = 0 }: CrowdOptions,
  ) {
    this.counter = new Counter(ports);
    this.draws = new Draws(this.counter, `draw-beside-${products[0]!.id}`);
    this.loops = [
      this.keepDrawing(new Dice(seed, 'draws')),
      ...Array.from({ length: clients }, (_, i) => this.keepVisiting(new Dice(seed, `client ${i}`), pauseMs)),
      ...products.map(({ id }) => this.followFeed(id, new Dice(seed, `feed ${id}`))),
    ];
  }

  get history() {
    return this.counter.history;
  }

  /** Waits for a new sale of each of these products, through every port or through any. */
  async selling(through: 'every port' | 'any port', productIds = this.products.map(({ id }) => id)) {
    const ports = through === 'every port' ? this.counter.ports : ['any'];
    const awaited = new Set(productIds.flatMap((id) => ports.map((port) => `${id} ${port}`)));
    const tick = (id: string, port: number) => awaited.delete(`${id} ${port}`) || awaited.delete(`${id} any`);
    this.counter.on('sale', tick);
    await until(`sales through ${through}`, () => awaited.size === 0, RECOVERY_MS);
    this.counter.off('sale', tick);
  }

  /** Lets the visits under way settle their doubts. What they cannot settle, the checker reports. */
  async leave() {
    this.leaving = true;
    await until('the last visit', () => this.visits.size === 0, RECOVERY_MS).catch(() => undefined);
    this.counter.close();
    await Promise.all([...this.loops, ...this.visits]);
  }

  /** Restocks unasked: a shop that is not told `sold_out` would not. */
  supply(productId: string, dice: Dice) {
    void this.track(this.restock(productId, dice));
  }

  private async track(visit: Promise<void>) {
    this.visits.add(visit);
    await visit;
    this.visits.delete(visit);
  }

  private async keepVisiting(dice: Dice, pauseMs: number) {
    while (!this.leaving) {
      await new Promise<void>((next) => {
        const timer = setTimeout(next, dice.between(NEXT_VISIT_MS / 2, NEXT_VISIT_MS));
        if (this.visits.size >= MAX_VISITS) return;
        void this.track(this.visit(dice)).then(() => {
          clearTimeout(timer);
          next();
        });
      });
      if (pauseMs > 0) await sleep(dice.between(0, 2 * pauseMs));
    }
  }

  private async keepDrawing(dice: Dice) {
    while (!this.leaving) await this.track(this.draws.holdOne(dice));
  }

  /** A buyer's purchases differ in quantity, so the checker can tell which one a stored order came from. */
  private async visit(dice: Dice) {
    const product = dice.pick(this.products);
    const who = ++this.lastNumber;
    const quantities = dice.shuffled([1, 2, 3]).slice(0, product.perBuyerLimit ? 2 : 1);
    await Promise.all(quantities.map((units) => this.buy(product, who, units, dice)));
  }

  private async buy(product: Product, who: number, units: number, dice: Dice) {
    const { id: productId, variants } = product;
    const items = basketOf(product, who, units);
    const key = dice.percent(90) ? `buy-${who}-${units}` : undefined;
    const body = { productId, buyerId: `${who}`, ...(items ? { items } : { quantity: units }) };
    const call = { method: 'POST', path: '/seckill', body, key };
    const click = () => this.counter.insist({ action: 'buy', productId, who, units }, call, dice);

    const [reply] = await Promise.all([click(), key && dice.percent(10) && click()]);
    if (reply.outcome === 'sold_out' && dice.percent(10))
      await this.restock(productId, dice, reply.body.variantId);
    const { order } = reply.body;
    if (order && variants && dice.percent(5)) await sleep(LATE_PAYMENT_MS);
    if (order?.status === 'held') await this.endHold(product, order.id, dice);
    if (order && items && units > 1 && dice.percent(25))
      await this.refundOne(productId, order.id, items[0]!, dice);
    if (order && dice.percent(10)) await this.counter.read(productId, order.id, dice);
    if (order && key && dice.percent(5)) await click();
  }

  /** Most pay, some cancel, a few do both at once, and the rest let the hold lapse. */
  private async endHold({ id: productId, variants }: Product, orderId: string, dice: Dice) {
    const end = (action: 'confirm' | 'cancel') => {
      const body = variants && action === 'confirm' ? { evenIfExpired: true } : undefined;
      const call = { method: 'POST', path: `/products/${productId}/orders/${orderId}/${action}`, body };
      return this.counter.insist({ action, productId, orderId }, call, dice);
    };
    await Promise.all([dice.percent(75) && end('confirm'), dice.percent(25) && end('cancel')]);
  }

  /** It is sent twice at once, and must count once. */
  private async refundOne(productId: string, orderId: string, item: object, dice: Dice) {
    const who = ++this.lastNumber;
    const path = `/products/${productId}/orders/${orderId}/refund`;
    const call = { method: 'POST', path, body: { items: [item] }, key: `refund-${who}` };
    const send = () =>
      this.counter.insist({ action: 'refund', productId, orderId, who, units: 1 }, call, dice);
    await Promise.all([send(), send()]);
  }

  private async restock(productId: string, dice: Dice, variantId?: string) {
    const variantIds = this.products.find(({ id }) => id === productId)?.variants?.map(({ id }) => id) ?? [];
    // The remainder of `who` tells the checker which variant it was.
    do this.lastNumber++;
    while (variantId && variantIds[this.lastNumber % variantIds.length] !== variantId);
    const [who, units] = [this.lastNumber, dice.between(10, 50)];
    const path = `/products/${productId}/restock`;
    const call = { method: 'POST', path, body: { delta: units, variantId }, key: `restock-${who}` };
    await this.counter.insist(
      { action: variantId ? 'restock-variant' : 'restock', productId, who, units },
      call,
      dice,
    );
  }

  private async followFeed(productId: string, dice: Dice) {
    for (let cursor = ''; !this.leaving; await sleep(250)) {
      const call = { method: 'GET', path: `/products/${productId}/events?limit=1000&cursor=${cursor}` };
      const { reply } = await this.counter.ask(
        { action: 'feed', productId },
        call,
        dice.pick(this.counter.ports),
      );
      cursor = reply.outcome === 'cursor_invalid' ? '' : (reply.body.next ?? cursor);
    }
  }
}
