import { createHmac, hash } from 'node:crypto';
import { Heap } from 'heap-js';
import type { Entry, EntryRequest, Instant, Order, SaleEvent } from '../rules/model.js';
import type { Findings } from './findings.js';
import type { RebuiltLevel, Tally } from './tally.js';
import { fingerprint, WordTable } from './word-table.js';

/** The columns of an entry's row. `fate` is WAITING, WITHDRAWN, or the number of the order that it won. */
const COLUMN = {
  whole: 0,
  buyerHigh: 1,
  fate: 2,
  rankHigh: 3,
  rankLow: 4,
  buyerLow: 5,
  amountHigh: 6,
  amountLow: 7,
};
const WAITING = 0xffffffff;
const NO_AMOUNT = 0xffffffff;
const WITHDRAWN = 0;
const WORD = 2 ** 32;

interface Queue {
  variantId: string | null;
  quantity: number;
  /** Entry numbers, first in line at the top. Those that no longer wait are dropped when they get there. */
  line: Heap<number>;
}

type InLine = { number: number; queue: Queue };

/** What each buyer has on each level. */
export class UnitsByBuyer {
  onReturn?: (buyer: number) => void;
  private readonly byLevel = new Map<RebuiltLevel, Map<number, number>>();

  get(buyer: number, level: RebuiltLevel): number {
    return this.byLevel.get(level)?.get(buyer) ?? 0;
  }

  add(buyerId: string, levels: RebuiltLevel[], units: number): void {
    const buyer = buyerKey(buyerId);
    for (const level of levels) {
      if (!this.byLevel.has(level)) this.byLevel.set(level, new Map());
      this.byLevel.get(level)!.set(buyer, this.get(buyer, level) + units);
    }
    if (units < 0) this.onReturn?.(buyer);
  }
}

/** Rebuilds a waiting list from its events, and checks that every unit went to the first entry that it fitted. */
export class RebuiltList {
  /** The entries that were not withdrawn. */
  stored = 0;
  waiting = 0;
  private entryCount = 0;
  private inDraw: boolean;
  private drawSize = 0;
  private closed = false;
  private readonly table = new WordTable(8);
  /** By variant, and then by quantity. */
  private readonly queues = new Map<string | null, Map<number, Queue>>();
  /** By buyer: the entries that left their line for a limit or a price. They return when that may allow them. */
  private readonly passedOver = new Map<number, InLine>();
  /** By variant, for the entries of release 1.1: the prices when a later release first wrote to the product. */
  private agreedPrices: Map<string | null, number | undefined> | undefined;

  constructor(
    created: { draw?: boolean; seedHash?: string },
    /** The stored product's seed. The events show only its hash until the draw, and the ranks are needed before. */
    private readonly seed: string,
    private readonly tally: Tally,
    private readonly findings: Findings,
    private readonly units: UnitsByBuyer,
  ) {
    this.inDraw = created.draw ?? false;
    units.onReturn = (buyer) => this.returnToLine(buyer);
    if (created.draw && hash('sha256', seed) !== created.seedHash)
      findings.add('entry', 'The stored seed does not have the hash that was published.');
  }

  /** Call it before the tally has the event, so that an order is judged on the stock as it was before. */
  apply(eventNumber: number, at: Instant, event: SaleEvent, isNewOrder: boolean): void {
    const report = (detail: string): void => this.findings.add('entry', `Event ${eventNumber} ${detail}.`);
    // Only the events of 2.0 and later have an actor.
    if (event.actor)
      this.agreedPrices ??= new Map([...this.queues.keys()].map((id) => [id, this.tally.priceOf(id)]));
    if (event.type === 'entry.created') this.create(event.entry, at, report);
    if (event.type === 'entry.withdrawn') this.end(event.entry.number, WITHDRAWN, report);
    if (event.type === 'product.waiting_list_closed') this.closed = true;
    if (event.type === 'product.updated' && !event.changes.orderReference)
      for (const buyer of this.passedOver.keys()) this.returnToLine(buyer);
    if (event.type === 'product.drawn') {
      if (!this.inDraw || event.changes.seed !== this.seed)
        report('is a second draw, or one with another seed');
      this.inDraw = false;
    }
    if ('order' in event && isNewOrder && !event.order.override) this.judge(event.order, at, report);
  }

  /** How a stored entry differs from what the events say, if it does. */
  differenceOf(entry: Entry): string | undefined {
    const [whole, , fate] = this.table.row(entry.number);
    if (entry.number > this.entryCount || fate === WITHDRAWN) return 'has no event';
    if (whole !== entryFingerprint(entry, entry.enteredAt))
      return 'differs from its event in its buyer, variant, quantity, amount or time';
    const rank =
      entry.number <= this.drawSize
        ? this.drawNumber(entry.buyerId).toString('hex', 0, 8)
        : `z${String(entry.number).padStart(15, '0')}`;
    if (entry.rank !== rank) return 'has another place in the list than it was given';
    return (entry.orderNumber ?? WAITING) === fate
      ? undefined
      : 'disagrees with the events about whether, or what, it won';
  }

  private create(entry: EntryRequest, at: Instant, report: (detail: string) => void): void {
    const { number, buyerId, variantId, quantity, maxAmount } = entry;
    if (number !== ++this.entryCount) report(`makes entry ${number}, but ${this.entryCount} was next`);
    const drawn = this.inDraw ? this.drawNumber(buyerId) : undefined;
    if (drawn) this.drawSize = number;
    const buyer = buyerKey(buyerId);
    this.table
      .row(number)
      .set([
        entryFingerprint(entry, at),
        Math.floor(buyer / WORD),
        WAITING,
        drawn?.readUInt32BE(0) ?? 0,
        drawn?.readUInt32BE(4) ?? 0,
        buyer % WORD,
        maxAmount === undefined ? NO_AMOUNT : Math.floor(maxAmount / WORD),
        (maxAmount ?? 0) % WORD,
      ]);
    this.queueOf(variantId, quantity).line.push(number);
    this.stored++;
    this.waiting++;
  }

  private end(number: number, fate: number, report: (detail: string) => void): void {
    const row = this.table.row(number);
    if (row[COLUMN.fate] !== WAITING) return report(`ends entry ${number}, which was not waiting`);
    row[COLUMN.fate] = fate;
    this.waiting--;
    if (fate === WITHDRAWN) this.stored--;
  }

  /** A winner must be the first entry that fits. A direct purchase is right only if no entry fits. */
  private judge(order: Order, at: Instant, report: (detail: string) => void): void {
    const first = this.closed ? undefined : this.firstThatFits(order, at);
    const { entryNumber } = order;
    if (this.inDraw) report(`makes order ${order.id} before the draw`);
    else if (first?.number !== entryNumber) {
      report(
        `gives order ${order.id} out of turn: ${first ? `entry ${first.number} was first in line` : 'no entry could be served'}`,
      );
    } else if (first && !this.isFor(order, first))
      report(`gives order ${order.id} another buyer, variant or quantity than its entry has`);
    if (entryNumber !== undefined) this.end(entryNumber, order.number, report);
  }

  private isFor({ buyerId, quantity, items }: Order, { number, queue }: InLine): boolean {
    const sameBuyer = buyerKey(buyerId ?? '') === this.buyerOf(number);
    return sameBuyer && quantity === queue.quantity && (items?.[0]?.variantId ?? null) === queue.variantId;
  }

  /** Among those who want the order's units: the entries for its variants, or all where a cap is too small for all. */
  private firstThatFits({ items }: Order, at: Instant): InLine | undefined {
    const { tally } = this;
    const allCompete = !items || (!tally.isSum && tally.product.available < tally.variantsAvailable);
    let first: InLine | undefined;
    const isAhead = (number: number | undefined): number is number =>
      number !== undefined && (!first || this.compare(number, first.number) < 0);
    for (const variantId of allCompete ? this.queues.keys() : items.map((item) => item.variantId)) {
      for (const queue of this.queues.get(variantId)?.values() ?? []) {
        if (!isAhead(queue.line.peek()) || queue.quantity > tally.remaining(variantId)) continue;
        const number = this.firstAllowed(queue, at);
        if (isAhead(number)) first = { number, queue };
      }
    }
    return first;
  }

  private firstAllowed(queue: Queue, at: Instant): number | undefined {
    const { line, variantId, quantity } = queue;
    const levels = this.tally.levelsOf(variantId);
    const isOpen = levels.every(
      ({ terms }) => !terms.paused && at >= (terms.startsAt ?? 0) && at < (terms.endsAt ?? Infinity),
    );
    if (!isOpen) return undefined;
    const amount = (this.tally.priceOf(variantId) ?? 0) * quantity;
    for (let number = line.peek(); number !== undefined; line.pop(), number = line.peek()) {
      if (this.table.word(number, COLUMN.fate) !== WAITING) continue;
      const buyer = this.buyerOf(number);
      const isWithinLimits = levels.every(
        (level) => this.units.get(buyer, level) + quantity <= (level.terms.perBuyerLimit ?? Infinity),
      );
      if (isWithinLimits && amount <= this.maxAmountOf({ number, queue })) return number;
      this.passedOver.set(buyer, { number, queue });
    }
    return undefined;
  }

  private maxAmountOf({ number, queue }: InLine): number {
    const high = this.table.word(number, COLUMN.amountHigh);
    if (high !== NO_AMOUNT) return high * WORD + this.table.word(number, COLUMN.amountLow);
    return (this.agreedPrices?.get(queue.variantId) ?? Infinity) * queue.quantity;
  }

  private returnToLine(buyer: number): void {
    const entry = this.passedOver.get(buyer);
    entry?.queue.line.push(entry.number);
    this.passedOver.delete(buyer);
  }

  private buyerOf(number: number): number {
    return this.table.word(number, COLUMN.buyerHigh) * WORD + this.table.word(number, COLUMN.buyerLow);
  }

  private readonly compare = (a: number, b: number): number => {
    if (a > this.drawSize || b > this.drawSize) return a - b;
    const { table } = this;
    return (
      table.word(a, COLUMN.rankHigh) - table.word(b, COLUMN.rankHigh) ||
      table.word(a, COLUMN.rankLow) - table.word(b, COLUMN.rankLow)
    );
  };

  private queueOf(variantId: string | null, quantity: number): Queue {
    if (!this.queues.has(variantId)) this.queues.set(variantId, new Map());
    const byQuantity = this.queues.get(variantId)!;
    if (!byQuantity.has(quantity))
      byQuantity.set(quantity, { variantId, quantity, line: new Heap(this.compare) });
    return byQuantity.get(quantity)!;
  }

  private drawNumber(buyerId: string): Buffer {
    return createHmac('sha256', this.seed).update(buyerId).digest();
  }
}

/** 52 bits. Among 100,000 winners two would share a one-word fingerprint, and seem to be one buyer over the limit. */
function buyerKey(buyerId: string): number {
  return parseInt(hash('sha256', buyerId).slice(0, 13), 16);
}

function entryFingerprint(
  { buyerId, variantId, quantity, maxAmount }: EntryRequest,
  enteredAt: Instant,
): number {
  return fingerprint(`${buyerId}\n${variantId}\n${quantity}\n${maxAmount}\n${enteredAt}`);
}
