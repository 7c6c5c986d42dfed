// Compares each kind of stored record with what the events say.
import { isDeepStrictEqual } from 'node:util';
import { mapTerms } from '../../contract/terms.js';
import type { Buyer, Counters, ListPart, Order, Terms } from '../rules/model.js';
import { waitingCount } from '../rules/waiting-list.js';
import type { AuditPage } from '../store/store.js';
import type { Findings } from './findings.js';
import { checksum, orderFingerprint, type LoggedOrder, type RebuiltSale } from './rebuilt-sale.js';
import type { RebuiltLevel } from './tally.js';
import { fingerprint } from './word-table.js';

type PageOf<Kind> = AuditPage & { kind: Kind };

const COUNTERS = ['total', 'available', 'held', 'sold', 'shortfall'] as const;
const NO_BUYER: Buyer = { units: 0 };

export function checkCounts(page: PageOf<'counts'>, rebuilt: RebuiltSale, findings: Findings): void {
  const product = page.meta.product!;
  if (page.lastCommitAtEvent > page.meta.position.event)
    findings.add('event', `Event ${page.lastCommitAtEvent} lies past the end of the log.`);
  checkLevels(page, rebuilt, findings);
  findings.compare('counter', 'The count of orders', product.orderCount, rebuilt.orders);
  findings.compare('order', 'The number of stored orders', page.orders, rebuilt.orders);
  findings.compare('hold', 'The number of listed holds', page.holds, rebuilt.holds);
  findings.compare(
    'buyer',
    'The number of orders listed by buyer',
    page.ordersWithBuyer,
    rebuilt.ordersWithBuyer,
  );
  // An earlier release did not count its keys, so there can be more.
  if (page.keys < product.keyCount)
    findings.add('keys', `${product.keyCount} idempotency keys were stored, but only ${page.keys} are left.`);
  const { stored = 0, waiting = 0 } = rebuilt.list ?? {};
  findings.compare('entry', 'The number of stored entries', page.entries, stored);
  findings.compare('entry', 'The number of entries in the waiting list', page.waitingEntries, waiting);
  findings.compare('entry', 'The count of waiting entries', product.waitingList?.waiting ?? 0, waiting);
  const parts: ListPart[] = [
    product.waitingList ?? {},
    ...(page.meta.unsavedVariants ?? page.parts.variants),
  ];
  const queued = parts.reduce((sum, part) => sum + waitingCount(part), 0);
  findings.compare('entry', 'The sum of the counts by variant and quantity', queued, waiting);
}

function checkLevels({ meta, parts }: PageOf<'counts'>, { tally }: RebuiltSale, findings: Findings): void {
  const checkTerms = (what: string, stored: Terms, { terms }: RebuiltLevel): void => {
    const storedTerms: Record<string, unknown> = mapTerms(stored, Number);
    for (const name of new Set([...Object.keys(storedTerms), ...Object.keys(terms)])) {
      const values = [storedTerms[name], terms[name as keyof Terms]];
      if (isDeepStrictEqual(values[0], values[1])) continue;
      const [is, was] = values.map((value) => JSON.stringify(value) ?? 'not set');
      findings.add('term', `${name}${what} is ${is}, but the events give ${was}.`);
    }
  };
  const checkCounters = (what: string, stored: Counters, levels: RebuiltLevel[]): void => {
    for (const name of COUNTERS)
      findings.compare(
        'counter',
        name + what,
        stored[name] ?? 0,
        levels.reduce((sum, level) => sum + level[name], 0),
      );
  };
  const product = meta.product!;
  checkCounters('', product, tally.isSum ? [...tally.variants.values()] : [tally.product]);
  checkTerms('', product, tally.product);
  findings.compare(
    'counter',
    "The sum of the variants' units",
    product.variantsAvailable ?? 0,
    tally.variantsAvailable,
  );
  findings.compare('counter', 'The count of variants', product.variantCount ?? 0, tally.variants.size);

  const stored = { variant: meta.unsavedVariants ?? parts.variants, group: parts.groups };
  for (const [kind, levels] of [
    ['variant', tally.variants],
    ['group', tally.groups],
  ] as const) {
    const byId = new Map(stored[kind].map((part) => [part.id, part as (typeof stored.variant)[number]]));
    for (const level of levels.values()) {
      const [part, name] = [byId.get(level.id), `${kind} ${JSON.stringify(level.id)}`];
      byId.delete(level.id);
      if (!part) findings.add('counter', `The ${name} is missing or cannot be read.`);
      else checkTerms(` of ${name}`, part, level);
      if (!part || kind === 'group') continue;
      checkCounters(` of ${name}`, part, [level]);
      if (part.group !== level.group?.id)
        findings.add('term', `The ${name} is in another group than it was made in.`);
    }
    for (const id of byId.keys()) findings.add('counter', `The ${kind} ${JSON.stringify(id)} has no event.`);
  }
}

/** Compares stored orders, and their deadlines, with what their events say. */
export function checkOrders(
  { meta, orders }: PageOf<'orders'>,
  rebuilt: RebuiltSale,
  findings: Findings,
): void {
  for (const { number, order, lapsesAt } of orders) {
    if (typeof order === 'string') {
      findings.add(
        'order',
        `Order number ${number} ${order === 'missing' ? 'is missing' : 'cannot be read'}.`,
      );
      continue;
    }
    const difference = differenceOf(order, rebuilt.order(number));
    if (difference) {
      findings.add('order', `Order ${order.id} ${difference}.`);
    } else if (lapsesAt !== (order.status === 'held' ? order.expiresAt : null)) {
      findings.add(
        'hold',
        `Order ${order.id} is ${order.status}, and the list of holds disagrees about its expiry.`,
      );
    } else if (!meta.product!.backfill && sumOf(order.events ?? []) !== rebuilt.order(number)!.history) {
      findings.add('order', `Order ${order.id} lists other events as its history than the log has.`);
    }
  }
}

function differenceOf(order: Order, logged: LoggedOrder | undefined): string | undefined {
  if (!logged) return 'has no event';
  if (logged.whole === orderFingerprint(order) && logged.reference === fingerprint(order.reference ?? ''))
    return undefined;
  if (logged.status !== order.status) return `is ${order.status}, but its last event says ${logged.status}`;
  if (logged.quantity !== order.quantity)
    return `has quantity ${order.quantity}, but its last event says ${logged.quantity}`;
  if (logged.buyer !== fingerprint(order.buyerId ?? '')) return 'has another buyer than its last event';
  return 'differs from its last event in its id, its times, its items, its amount or its reference';
}

function sumOf(numbers: number[]): number {
  return numbers.reduce((sum, number) => (sum + number) >>> 0, 0);
}

export function checkEntries(
  { entries }: PageOf<'entries'>,
  { list }: RebuiltSale,
  findings: Findings,
): void {
  for (const { buyerId, entry, listed } of entries) {
    let difference =
      entry === 'unreadable' ? 'cannot be read' : list ? list.differenceOf(entry) : 'has no event';
    if (entry !== 'unreadable' && listed !== (entry.orderNumber === null))
      difference ??= 'disagrees with the waiting list about whether it waits';
    if (difference) findings.add('entry', `The entry of buyer ${JSON.stringify(buyerId)} ${difference}.`);
  }
}

/** Compares each buyer's totals with their orders, one buyer at a time. */
export class BuyerCheck {
  checked = 0;
  private current = { id: '', numbers: [] as number[], stored: NO_BUYER };
  /** Totals by variant are complete only once the backfill is. */
  private hasVariantTotals = true;

  constructor(
    private readonly rebuilt: RebuiltSale,
    private readonly findings: Findings,
  ) {}

  addPage({ meta, orders, totals }: PageOf<'buyers'>): void {
    this.hasVariantTotals = !meta.product?.backfill;
    // A buyer whose orders span pages is judged in the snapshot that ends them.
    this.current.stored = totals.get(this.current.id) ?? NO_BUYER;
    for (const { buyerId, number } of orders) {
      if (buyerId !== this.current.id) {
        this.finishBuyer();
        this.current = { id: buyerId, numbers: [], stored: totals.get(buyerId) ?? NO_BUYER };
      }
      if (this.rebuilt.order(number)?.buyer === fingerprint(buyerId)) this.current.numbers.push(number);
      else
        this.findings.add(
          'buyer',
          `Buyer ${JSON.stringify(buyerId)} is listed with order number ${number}, which no event gives them.`,
        );
    }
  }

  /** Call it after the last page of buyers, before the rebuilt sale moves on. */
  finishBuyer(): void {
    const { id, stored } = this.current;
    const numbers = this.current.numbers.splice(0);
    if (numbers.length === 0) return;
    const units = numbers.reduce((sum, number) => sum + this.rebuilt.unitsKeptBy(number), 0);
    this.findings.compare('buyer', `The total of buyer ${JSON.stringify(id)}`, stored.units, units);
    const kept = sumOf(numbers.map((number) => this.rebuilt.order(number)!.kept));
    if (this.hasVariantTotals && kept !== checksum(stored.variants, stored.groups))
      this.findings.add(
        'buyer',
        `Buyer ${JSON.stringify(id)} has other totals by variant or group than their orders.`,
      );
    this.checked++;
  }

  /** A record with no orders is right if it only keeps a block, or counts withdrawals. */
  addWithoutOrders({ buyers }: PageOf<'buyersWithoutOrders'>): void {
    for (const [id, { units }] of buyers) {
      if (units !== 0)
        this.findings.add(
          'buyer',
          `Buyer ${JSON.stringify(id)} has a total, but no order is listed for them.`,
        );
    }
  }
}
