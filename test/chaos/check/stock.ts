import { inDoubt, succeeded, type Entry } from '../history.js';
import type { Product } from '../products.js';
import type { Books } from './books.js';
import { finding, groupBy } from './finding.js';
import { unitsKept } from './orders.js';

const restocksOf = (entries: Entry[]) =>
  groupBy(
    entries.filter((entry) => entry.action === 'restock' && (succeeded(entry) || inDoubt(entry))),
    (entry) => entry.who,
  ).values();

const firstSent = (entries: Entry[]) => Math.min(...entries.map((entry) => entry.sentAt));

/** Each acknowledged restock counts once, and a refused one not at all. */
export function* checkRestocks(product: Product, entries: Entry[], books: Books) {
  const logged = new Set(books.restocks.map(({ delta, total }) => `${delta} ${total}`));
  let least = product.stock;
  let most = product.stock;
  for (const tries of restocksOf(entries)) {
    const { who, units } = tries[0]!;
    const fresh = tries.find(({ outcome }) => outcome === 'ok');
    most += units;
    if (fresh && !logged.has(`${units} ${fresh.total}`)) {
      yield finding('lost', fresh.answeredAt, `restock ${who} is not in the log`);
    } else if (tries.some(succeeded)) least += units;
  }
  if (books.total < least) yield finding('lost', Infinity, `the total is ${books.total}, not ${least}`);
  if (books.total > most) yield finding('duplicated', Infinity, `the total is ${books.total}, not ${most}`);
}

/**
 * At no moment may buyers own more than the shop has supplied. This goes by the answers alone, so it also
 * sees a unit that was sold again after the books forgot its first sale. Every doubt favours the service.
 */
export function* checkSupply(product: Product, entries: Entry[], books: Books) {
  const steps: [at: number, units: number][] = [];
  let supplied = product.stock;
  for (const tries of restocksOf(entries)) {
    steps.push([firstSent(tries), -tries[0]!.units]);
    supplied += tries[0]!.units;
  }

  const buys = entries.filter((entry) => entry.action === 'buy');
  const purchases = groupBy(buys, ({ who, units }) => `${who} ${units}`);
  for (const mentions of groupBy(entries, (entry) => entry.orderId).values()) {
    const sale = mentions.find((entry) => entry.action === 'buy' && succeeded(entry));
    if (!sale) continue;
    const lapse = firstSent(purchases.get(`${sale.who} ${sale.units}`)!) + (product.holdSeconds ?? 0) * 1000;
    const cancel = firstSent(mentions.filter((entry) => entry.action === 'cancel'));
    // Two milliseconds allow for the rounding of our clock and of Redis's.
    const paid = mentions.find(({ shown }) => shown === 'confirmed');
    const end = paid ? Infinity : Math.min(lapse - 2, cancel);
    // An order that can be paid late may have been without its units until then.
    const start = paid && product.variants ? paid.answeredAt : sale.answeredAt;
    if (end > start) steps.push([start, sale.units], [end, -sale.units]);
    const refunds = mentions.filter(
      (entry) => entry.action === 'refund' && (succeeded(entry) || inDoubt(entry)),
    );
    if (paid) steps.push([Math.max(start, firstSent(refunds)), -1]);
  }

  let excess = -product.stock;
  let worst = 0;
  for (const [at, units] of steps
    .filter(([at]) => at < Infinity)
    .sort((a, b) => a[0] - b[0] || a[1] - b[1])) {
    excess += units;
    if (excess > worst)
      yield finding('oversold', at, `buyers own ${excess} more than there are`, excess - worst);
    worst = Math.max(worst, excess);
  }
  const stored = unitsKept(books.orders) - supplied;
  if (stored > worst) yield finding('oversold', Infinity, `orders keep ${stored} too many`, stored - worst);
}
