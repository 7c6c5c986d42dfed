import type { Command } from '../../src/stock/rules/commands.js';
import type { Order } from '../../src/stock/rules/model.js';
import type { Dice } from '../chaos/dice.js';
import { buy, cancel, confirm, create, extend, refund, restock, update } from '../rules/commands.js';
import { isUnsettled, type Fleet } from './fleet.js';
import type { Scheduler } from './scheduler.js';

export const SALE_MS = 8000;
const BUYERS = 24;

/** The buyers and the shop of one product. Each repeats a request until its outcome is known. */
export class Crowd {
  private serial = 0;

  constructor(
    readonly productId: string,
    private readonly scheduler: Scheduler,
    private readonly dice: Dice,
    private readonly fleet: Fleet,
  ) {}

  async play() {
    const { dice } = this;
    await this.settle(
      create(dice.pick([3, 15, 60]), {
        perBuyerLimit: dice.pick([null, 2]),
        holdSeconds: dice.pick([null, 1, 3]),
        endsAt: dice.pick([null, Date.now() + dice.between(SALE_MS / 4, SALE_MS)]),
      }),
    );
    await Promise.all([this.shop(), ...Array.from({ length: BUYERS }, (_, i) => this.buyer(i))]);
  }

  private async buyer(i: number) {
    const { dice } = this;
    // Buyers come in waves, so that they share batches and contend for the lock.
    await this.scheduler.sleep((dice.between(0, 7) * SALE_MS) / 8 + dice.between(0, 40));
    const terms = { key: `key${i}`, quantity: dice.pick([1, 1, 2]) };
    const purchase = () => this.settle(() => buy(`buyer${i % 16}`, { ...terms, nonce: this.unique() }));
    const [result] = await Promise.all(dice.percent(15) ? [purchase(), purchase()] : [purchase()]);
    if (result.kind === 'order')
      await Promise.all([this.followUp(result.order), this.followUp(result.order)]);
  }

  private async followUp({ id, expiresAt }: Order) {
    await this.scheduler.sleep(this.dice.between(0, 1500));
    const choices = [confirm(id, this.unique()), cancel(id), refund(id), extend(id, (expiresAt ?? 0) + 700)];
    if (this.dice.percent(60)) await this.settle(this.dice.pick(choices));
  }

  private async shop() {
    for (const delta of this.dice.shuffled([-2, -1, 1, 2, 3])) {
      await this.scheduler.sleep(this.dice.between(0, SALE_MS / 5));
      await this.settle(restock(delta, this.unique()));
      if (this.dice.percent(15)) for (const paused of [true, false]) await this.settle(update({ paused }));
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
