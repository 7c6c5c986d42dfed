import type { Command } from '../../src/stock/rules/commands.js';
import type { Order } from '../../src/stock/rules/model.js';
import type { Dice } from '../chaos/dice.js';
import {
  buy,
  cancel,
  confirm,
  create,
  createWithVariants,
  enter,
  extend,
  lines,
  refund,
  restock,
  update,
  withdraw,
} from '../stock/rules/commands.js';
import { isUnsettled, type Fleet } from './fleet.js';
import type { Scheduler } from './scheduler.js';

export const SALE_MS = 8000;
const BUYERS = 24;

/** The buyers and the shop of one product. Each repeats a request until its outcome is known. */
export class Crowd {
  private serial = 0;
  private variantIds: string[] = [];
  private hasList = false;

  constructor(
    readonly productId: string,
    private readonly scheduler: Scheduler,
    private readonly dice: Dice,
    private readonly fleet: Fleet,
  ) {}

  async play() {
    const { dice } = this;
    const stock = dice.pick([3, 15, 60]);
    const startsAt = Date.now() + dice.between(SALE_MS / 8, SALE_MS / 2);
    const list = dice.pick([undefined, undefined, { waitingList: true }, { draw: true, startsAt }] as const);
    const terms = {
      perBuyerLimit: dice.pick([null, 2]),
      holdSeconds: dice.pick([null, 1, 3]),
      endsAt: dice.pick([null, startsAt + dice.between(1, SALE_MS / 2)]),
      ...list,
    };
    this.hasList = list !== undefined;
    this.variantIds = dice.pick([[], ['S', 'M']]);
    const priced = { ...terms, price: 990, currency: 'EUR', ...(dice.percent(50) && { stock }) };
    await this.settle(
      this.variantIds.length > 0 ? createWithVariants({ S: stock, M: 2 }, priced) : create(stock, terms),
    );
    await Promise.all([this.shop(), ...Array.from({ length: BUYERS }, (_, i) => this.visit(i))]);
  }

  private async visit(i: number) {
    const { dice } = this;
    // Buyers come in waves, so that they share batches and contend for the lock.
    await this.scheduler.sleep((dice.between(0, 7) * SALE_MS) / 8 + dice.between(0, 40));
    const buyerId = `buyer${i % 16}`;
    const result = await (this.hasList && dice.percent(50)
      ? this.enter(buyerId)
      : this.buy(buyerId, `key${i}`));
    const order = result.kind !== 'refused' && 'order' in result && result.order;
    if (order) await Promise.all([this.followUp(order), this.followUp(order)]);
  }

  private async buy(buyerId: string, key: string) {
    const { dice } = this;
    const quantity = dice.pick([1, 1, 2]);
    const items = dice
      .shuffled(this.variantIds)
      .slice(0, quantity)
      .flatMap((id) => lines({ [id]: 1 }));
    const terms = { key, quantity, ...(items.length > 0 && { items }) };
    const click = () => this.settle(() => buy(buyerId, { ...terms, nonce: this.unique() }));
    return (await Promise.all(dice.percent(15) ? [click(), click()] : [click()]))[0];
  }

  private async enter(buyerId: string) {
    const { dice } = this;
    const request = enter(buyerId, {
      variantId: dice.pick(this.variantIds) ?? null,
      quantity: dice.pick([1, 1, 2]),
    });
    const result = await this.settle(request);
    if (!dice.percent(20)) return result;
    await this.settle(withdraw(buyerId));
    return dice.percent(50) ? this.settle(request) : result;
  }

  private async followUp({ id, expiresAt, items }: Order) {
    const { dice } = this;
    await this.scheduler.sleep(dice.between(0, 1500));
    const oneUnit = items ? { items: lines({ [items[0]!.variantId]: 1 }) } : { quantity: 1 };
    const choices = [
      confirm(id, this.unique(), dice.percent(50)),
      cancel(id),
      extend(id, (expiresAt ?? 0) + 700),
      refund(id),
      refund(id, { ...oneUnit, restock: dice.percent(70), key: this.unique() }),
    ];
    if (dice.percent(70)) await this.settle(dice.pick(choices));
  }

  private async shop() {
    const { dice } = this;
    for (const delta of dice.shuffled([-2, -1, 1, 2, 3])) {
      await this.scheduler.sleep(dice.between(0, SALE_MS / 5));
      await this.settle(restock(delta, this.unique(), dice.pick([undefined, ...this.variantIds])));
      if (dice.percent(15)) for (const paused of [true, false]) await this.settle(update({ paused }));
    }
  }

  private async settle(command: Command | (() => Command)) {
    for (;;) {
      const attempt = await this.fleet.send(
        this.productId,
        typeof command === 'function' ? command() : command,
      );
      if (!isUnsettled(attempt)) return attempt.result!;
      await this.scheduler.sleep(this.dice.between(1, 600));
    }
  }

  private unique() {
    return `n${++this.serial}`;
  }
}
