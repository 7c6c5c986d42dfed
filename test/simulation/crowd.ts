import type { Command } from '../../src/stock/rules/commands.js';
import type { Order } from '../../src/stock/rules/model.js';
import type { Dice } from '../chaos/dice.js';
import {
  block,
  buy,
  cancel,
  confirm,
  create,
  enter,
  extend,
  lines,
  refund,
} from '../stock/rules/commands.js';
import { restock, setStock, unblock, update, withdraw } from '../stock/rules/commands.js';
import { isUnsettled, type Fleet } from './fleet.js';
import type { Scheduler } from './scheduler.js';

export const SALE_MS = 8000;
const BUYERS = 24;
const PRICE = 990;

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
      price: PRICE,
      currency: 'EUR',
      ...list,
    };
    this.hasList = list !== undefined;
    this.variantIds = dice.pick([[], ['S', 'M', 'tv']]);
    const campaign = {
      capped: dice.percent(50),
      groups: [{ id: 'tee', perBuyerLimit: dice.pick([null, 1, 2]) }],
      variants: [
        { id: 'S', group: 'tee', stock },
        { id: 'M', group: 'tee', stock: 2, price: PRICE - 100 },
        { id: 'tv', stock: 2, perBuyerLimit: 1, startsAt: startsAt + dice.between(0, SALE_MS / 4) },
      ],
    };
    const definition = { ...terms, ...(this.variantIds.length > 0 && campaign) };
    // Faults can delay a draw's creation until after its start, and it is then refused.
    if ((await this.settle(create(stock, definition))).kind === 'refused')
      await this.settle(create(stock, { ...definition, draw: false, waitingList: true }));
    const buyers = Array.from({ length: BUYERS }, (_, i) => this.visit(i));
    await Promise.all([
      this.shop(),
      this.support(),
      ...[1, 1, 2, 2, 3, 3].map((n) => this.count(n)),
      ...buyers,
    ]);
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
    const agreed = { maxAmount: dice.pick([undefined, PRICE * quantity]), override: dice.percent(5) };
    const terms = { key, quantity, ...agreed, ...(items.length > 0 && { items }) };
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
    await this.scheduler.sleep(dice.between(0, 2000));
    const oneUnit = items ? { items: lines({ [items[0]!.variantId]: 1 }) } : { quantity: 1 };
    const reference = this.unique();
    const choices = [
      { ...confirm(id, this.unique(), dice.percent(50)), override: dice.percent(20) },
      cancel(id),
      extend(id, (expiresAt ?? 0) + 700),
      refund(id, { reference }),
      refund(id, { ...oneUnit, restock: dice.percent(70), reference, key: reference }),
      refund(id, { amount: 600, reference, key: reference }),
    ];
    if (dice.percent(70)) await this.settle(dice.pick(choices));
  }

  private async shop() {
    const { dice } = this;
    for (const delta of dice.shuffled([-2, -1, 1, 2, 3])) {
      await this.scheduler.sleep(dice.between(0, SALE_MS / 5));
      await this.settle(restock(delta, this.unique(), dice.pick([undefined, ...this.variantIds])));
      const changes = dice.pick([
        [true, false].map((paused) => update({ paused })),
        [true, false].map((paused) => update({}, { groups: [{ id: 'tee', paused }] })),
        [update({ price: PRICE + dice.pick([-100, 0, 100]) })],
        [update({ holdsUntil: Date.now() + 2000 })],
      ]);
      // The reason tells this change's event from any other.
      if (dice.percent(40))
        for (const change of changes) await this.settle({ ...change, reason: this.unique() });
    }
  }

  private async support() {
    const buyerIds = this.dice.shuffled([0, 1, 2, 3, 4, 5].map((i) => `buyer${i}`)).slice(0, 3);
    await this.scheduler.sleep(this.dice.between(0, SALE_MS));
    await this.settle({ ...block(...buyerIds), actor: 'support' });
    await this.scheduler.sleep(this.dice.between(0, SALE_MS / 4));
    await this.settle(unblock(buyerIds[0]!));
  }

  /** One of the warehouse's messages. Their totals go up and down. */
  private async count(sequence: number) {
    await this.scheduler.sleep(this.dice.between(SALE_MS / 2, SALE_MS));
    const total = [6, 1, 4][sequence - 1]!;
    await this.settle(setStock(this.variantIds.length > 0 ? { S: total } : total, sequence));
  }

  private async settle(command: Command | (() => Command)) {
    for (;;) {
      const attempt = await this.fleet.send(this.productId, {
        actor: 'shop',
        ...(typeof command === 'function' ? command() : command),
      });
      if (!isUnsettled(attempt)) return attempt.result!;
      await this.scheduler.sleep(this.dice.between(1, 600));
    }
  }

  private unique() {
    return `n${++this.serial}`;
  }
}
