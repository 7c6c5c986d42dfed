import type { Instance } from '../../support/instance.js';
import { OPENS_IN_MS } from '../draws.js';
import { inDoubt, type Action, type Entry } from '../history.js';
import type { Product } from '../products.js';
import { readBooks, type Books } from './books.js';
import { checkDraw, readDraw } from './draw.js';
import { finding, groupBy, type Finding } from './finding.js';
import { checkLimit, checkOrders, checkPurchases } from './orders.js';
import { checkRestocks, checkSupply } from './stock.js';
import { checkBaskets, checkRefunds, checkVariants } from './variants.js';

const ALWAYS = ['ok', 'busy', 'no_answer'];
const ENDED = ['order_cancelled', 'order_expired'];
const ALLOWED: Record<Action, string[]> = {
  buy: [
    'replayed',
    'outcome_unknown',
    'sold_out',
    'insufficient_stock',
    'limit_reached',
    'not_started',
    ...ENDED,
  ],
  confirm: ['outcome_unknown', 'unknown_order', ...ENDED],
  cancel: ['outcome_unknown', 'unknown_order', 'order_confirmed'],
  restock: ['replayed', 'outcome_unknown'],
  'restock-variant': ['replayed', 'outcome_unknown'],
  refund: ['replayed', 'outcome_unknown', 'order_held', 'order_expired', 'order_cancelled'],
  create: ['outcome_unknown'],
  enter: ['outcome_unknown'],
  read: ['unknown_order'],
  feed: [],
  event: [],
};

/** Holds what clients were told against what is stored. It shares no code with the service. */
export function checkProduct(product: Product, entries: Entry[], books: Books): Finding[] {
  return [
    ...checkOrders(product, entries, books.orders),
    ...checkPurchases(entries, books.orders),
    ...checkLimit(product, books.orders),
    ...checkRestocks(product, entries, books),
    ...checkSupply(product, entries, books),
    ...checkBaskets(product, books.orders),
    ...checkVariants(product, entries, books.orders),
    ...checkRefunds(entries, books.orders),
    ...checkAnswers(entries),
    ...books.auditProblems.map((problem) => finding('other', Infinity, `audit: ${JSON.stringify(problem)}`)),
  ].map((found) => ({ ...found, text: `${product.id}: ${found.text}` }));
}

export async function checkSale(
  instance: Instance,
  products: Product[],
  history: Iterable<Entry>,
  draws: Product[] = [],
) {
  let findings: Finding[] = [];
  for (const product of products) {
    const books = await readBooks(instance, product.id);
    const entries: Entry[] = [];
    for (const entry of history) if (entry.productId === product.id) entries.push(entry);
    findings = findings.concat(checkProduct(product, entries, books));
  }
  const drawIds = new Set(draws.map(({ id }) => id));
  const ofDraws: Entry[] = [];
  for (const entry of history) if (drawIds.has(entry.productId)) ofDraws.push(entry);
  for (const [id, entries] of groupBy(ofDraws, ({ productId }) => productId)) {
    const draw = draws.find((each) => each.id === id)!;
    // A fault can hold a draw's creation up until its start has passed, and it is then rightly refused.
    const isTooLate = ({ action, outcome, answeredAt }: Entry) =>
      action === 'create' &&
      outcome === 'invalid_request' &&
      answeredAt - entries[0]!.sentAt > OPENS_IN_MS / 2;
    const others = entries.filter((entry) => !isTooLate(entry));
    for (const found of [...checkDraw(draw, entries, await readDraw(instance, id)), ...checkAnswers(others)])
      findings.push({ ...found, text: `${id}: ${found.text}` });
  }
  return findings;
}

/** Every answer is one that the API allows, and every doubt about a key was settled. */
function* checkAnswers(entries: Entry[]) {
  for (const { action, outcome, answeredAt } of entries) {
    if (!ALWAYS.includes(outcome) && !ALLOWED[action].includes(outcome)) {
      yield finding('other', answeredAt, `a ${action} was answered ${outcome}`);
    }
  }
  const keyed = entries.filter((entry) => entry.keyed);
  for (const tries of groupBy(keyed, ({ who, units }) => `${who} ${units}`).values()) {
    const doubt = tries.findLast(inDoubt);
    const settles = (entry: Entry) => !inDoubt(entry) && entry.outcome !== 'busy';
    if (doubt && !tries.some((entry) => entry.sentAt >= doubt.answeredAt && settles(entry))) {
      yield finding('other', doubt.answeredAt, `${doubt.action} ${doubt.who} was never settled`);
    }
  }
}
