import { createHmac, hash } from 'node:crypto';
import { Heap } from 'heap-js';
import type { Definition, Entry, EntryRequest, Instant, Order, SaleEvent } from '../rules/model.js';
import type { Findings } from './findings.js';
import type { Tally } from './tally.js';
import { fingerprint, WordTable } from './word-table.js';

/** The columns of an entry's row. `fate` is WAITING, WITHDRAWN, or the number of the order that it won. */
const COLUMN = { whole: 0, buyerHigh: 1, fate: 2, rankHigh: 3, rankLow: 4, buyerLow: 5 };
const WAITING = 0xffffffff;
const WITHDRAWN = 0;
const WORD = 2 ** 32;

interface Group {
  variantId: string | null;
  quantity: number;
  /** Entry numbers, first in line at the top. Those that no longer wait are dropped when they get there. */
  line: Heap<number>;
}

/** Rebuilds a waiting list from its events, and checks that every unit went to the first entry that it fitted. */
export class ListLedger {
  /** The entries that were not withdrawn. */
  stored = 0;
  waiting = 0;
  private entryCount = 0;
  private inDraw: boolean;
  private drawSize = 0;
  private closed = false;
  private perBuyerLimit: number | null;
  private readonly table = new WordTable(6);
  private readonly groups = new Map<string, Group>();
  private readonly unitsByBuyer = new Map<number, number>();
  /** By buyer: the entries that left their line because of the limit. They return when it may allow them. */
  private readonly overLimit = new Map<number, { number: number; group: Group }>();

  constructor(
    created: Definition & { seedHash?: string },
    /** The stored product's seed. The events show only its hash until the draw, and the ranks are needed before. */
    private readonly seed: string,
    private readonly tally: Tally,
    private readonly findings: Findings,
  ) {
    this.inDraw = created.draw ?? false;
    this.perBuyerLimit = created.perBuyerLimit;
    if (created.draw && hash('sha256', seed) !== created.seedHash)
      findings.add('entry', 'The stored seed does not have the hash that was published.');
  }

  apply(eventNumber: number, at: Instant, event: SaleEvent, isNewOrder: boolean): void {
    const report = (detail: string): void => this.findings.add('entry', `Event ${eventNumber} ${detail}.`);
    if (event.type === 'entry.created') this.create(event.entry, at, report);
    if (event.type === 'entry.withdrawn') this.end(event.entry.number, WITHDRAWN, report);
    if (event.type === 'product.waiting_list_closed') this.closed = true;
    if (event.type === 'product.updated' && event.changes.perBuyerLimit !== undefined) {
      this.perBuyerLimit = event.changes.perBuyerLimit;
      for (const buyer of this.overLimit.keys()) this.returnToLine(buyer);
    }
    if (event.type === 'product.drawn') {
      if (!this.inDraw || event.changes.seed !== this.seed)
        report('is a second draw, or one with another seed');
      this.inDraw = false;
    }
    if ('order' in event && isNewOrder) this.judge(event.order, report);
  }

  addUnits(buyerId: string | null, units: number): void {
    if (buyerId === null) return;
    const buyer = buyerKey(buyerId);
    this.unitsByBuyer.set(buyer, (this.unitsByBuyer.get(buyer) ?? 0) + units);
    if (units < 0) this.returnToLine(buyer);
  }

  /** How a stored entry differs from what the events say, if it does. */
  differenceOf(entry: Entry): string | undefined {
    const [whole, , fate] = this.table.row(entry.number);
    if (entry.number > this.entryCount || fate === WITHDRAWN) return 'has no event';
    if (whole !== entryFingerprint(entry, entry.enteredAt))
      return 'differs from its event in its buyer, variant, quantity or time';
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
    const { number, buyerId, variantId, quantity } = entry;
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
      ]);
    this.groupOf(variantId, quantity).line.push(number);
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
  private judge(order: Order, report: (detail: string) => void): void {
    const first = this.closed ? undefined : this.firstThatFits();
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

  private isFor(
    { buyerId, quantity, items }: Order,
    { number, group }: { number: number; group: Group },
  ): boolean {
    const sameBuyer = buyerKey(buyerId ?? '') === this.buyerOf(number);
    return sameBuyer && quantity === group.quantity && (items?.[0]?.variantId ?? null) === group.variantId;
  }

  private firstThatFits(): { number: number; group: Group } | undefined {
    let first: { number: number; group: Group } | undefined;
    for (const group of this.groups.values()) {
      if (group.quantity > Math.min(this.tally.remaining(group.variantId), this.perBuyerLimit ?? Infinity))
        continue;
      const number = this.firstWithinLimit(group);
      if (number !== undefined && (!first || this.compare(number, first.number) < 0))
        first = { number, group };
    }
    return first;
  }

  private firstWithinLimit(group: Group): number | undefined {
    const { line, quantity } = group;
    for (let number = line.peek(); number !== undefined; line.pop(), number = line.peek()) {
      if (this.table.word(number, COLUMN.fate) !== WAITING) continue;
      const buyer = this.buyerOf(number);
      if ((this.unitsByBuyer.get(buyer) ?? 0) + quantity <= (this.perBuyerLimit ?? Infinity)) return number;
      this.overLimit.set(buyer, { number, group });
    }
    return undefined;
  }

  private returnToLine(buyer: number): void {
    const entry = this.overLimit.get(buyer);
    entry?.group.line.push(entry.number);
    this.overLimit.delete(buyer);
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

  private groupOf(variantId: string | null, quantity: number): Group {
    const name = `${variantId ?? ''}\n${quantity}`;
    if (!this.groups.has(name)) this.groups.set(name, { variantId, quantity, line: new Heap(this.compare) });
    return this.groups.get(name)!;
  }

  private drawNumber(buyerId: string): Buffer {
    return createHmac('sha256', this.seed).update(buyerId).digest();
  }
}

/** 52 bits. Among 100,000 winners two would share a one-word fingerprint, and seem to be one buyer over the limit. */
function buyerKey(buyerId: string): number {
  return parseInt(hash('sha256', buyerId).slice(0, 13), 16);
}

function entryFingerprint({ buyerId, variantId, quantity }: EntryRequest, enteredAt: Instant): number {
  return fingerprint(`${buyerId}\n${variantId}\n${quantity}\n${enteredAt}`);
}
