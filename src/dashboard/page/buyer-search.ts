// Finds a buyer's orders and entries in every product, and keeps what it found current.
import type { SeckillError } from '../../client/index.js';
import type { EntryView, OrderView, ProductView } from '../../contract/views.js';
import { act } from './actions.js';
import { changePage } from './click-guard.js';
import { badge, button, element, fill, find, setText } from './dom.js';
import { storeNow } from './live-state.js';
import { openCancel, openConfirm, openRefund, openWithdraw } from './order-forms.js';
import { client } from './session.js';
import { counted, figure, joined, localAndUtc, money, timeOfDay } from './wording.js';

const ORDERS_PER_PRODUCT = 100;
const PRODUCTS_AT_ONCE = 20;
const ORDER_ID = /^o\d+-\w+$/;

interface Hit {
  product: ProductView;
  orders: OrderView[];
  entry?: EntryView;
}

interface Search {
  text: string;
  hits: Hit[];
  note: string;
}

const form = find<HTMLFormElement>('#search');
const input = find<HTMLInputElement>('#buyer');
let shown: Search | undefined;
let rereading = false;

export function wireBuyerSearch(): void {
  form.onsubmit = (event) => {
    event.preventDefault();
    void act(find('button', form), find('.outcomes', form), () => search(input.value.trim()));
  };
}

export function searchFor(buyerId: string): void {
  input.value = buyerId;
  input.focus();
  form.requestSubmit();
}

/** Reads the products in which something was found again. What cannot be read turns grey. */
export async function refreshSearch(): Promise<void> {
  const before = shown;
  if (!before || rereading) return;
  rereading = true;
  const hits = await lookIn(
    before.hits.map(({ product }) => product),
    before.text,
  ).catch(() => undefined);
  rereading = false;
  if (shown !== before) return;
  if (hits) show({ ...before, hits });
  else find('#search-result').classList.add('stale');
}

/** If a product cannot be read it fails, and never says "no orders". */
async function search(text: string): Promise<void> {
  show(undefined);
  if (text === '') throw new Error('Type a buyer id or an order id.');
  const products: ProductView[] = [];
  for await (const product of client.iterateProducts({ limit: 1000 })) products.push(product);
  const whole = products.filter(({ state }) => state !== 'damaged');
  const hits = await lookIn(whole, text).catch((error: SeckillError) => {
    throw error.code === 'invalid_request' ? new Error(error.message.replace(/^buyerId/, 'An id')) : error;
  });
  const note = joined(' ', [
    `Searched at ${timeOfDay(storeNow())}.`,
    whole.length < products.length &&
      `${counted(products.length - whole.length, 'damaged product')} could not be searched.`,
    hits.some(({ orders }) => orders.length >= ORDERS_PER_PRODUCT) &&
      `Only a product's first ${ORDERS_PER_PRODUCT} orders are counted.`,
  ]);
  show({ text, hits, note });
}

async function lookIn(products: ProductView[], text: string): Promise<Hit[]> {
  const hits: Hit[] = [];
  for (let i = 0; i < products.length; i += PRODUCTS_AT_ONCE)
    hits.push(...(await Promise.all(products.slice(i, i + PRODUCTS_AT_ONCE).map((one) => hitIn(one, text)))));
  return hits.filter(({ orders, entry }) => orders.length > 0 || entry);
}

async function hitIn(product: ProductView, text: string): Promise<Hit> {
  const [page, order, entry] = await Promise.all([
    orNothing(client.listOrders(product.id, { buyerId: text, limit: ORDERS_PER_PRODUCT })),
    ORDER_ID.test(text) ? orNothing(client.getOrder(product.id, text)) : undefined,
    product.waiting === undefined ? undefined : orNothing(client.getEntry(product.id, text)),
  ]);
  return { product, orders: order ? [order] : (page?.items ?? []), entry };
}

function orNothing<Found>(read: Promise<Found>): Promise<Found | undefined> {
  return read.catch((error: SeckillError) => {
    if (error.code.startsWith('unknown_')) return undefined;
    throw error;
  });
}

function show(search: Search | undefined): void {
  shown = search;
  const hits = search?.hits ?? [];
  const orders = hits.flatMap((hit) => hit.orders).sort((a, b) => b.createdAt.localeCompare(a.createdAt));
  const entries = hits.flatMap(({ product, entry }) =>
    entry && !entry.order ? entryItem(product.id, entry) : [],
  );
  changePage(() => {
    find('#search-result').classList.remove('stale');
    setText(find('#verdict'), search ? `${verdict(search.text, orders)} ${search.note}` : '');
    fill(find('#found'), [...orders.map(orderItem), ...entries]);
  });
}

function verdict(text: string, orders: OrderView[]): string {
  if (orders.length === 0)
    return ORDER_ID.test(text) ? `No order has the id ${text}.` : `${text} has no orders.`;
  if (orders[0]!.id === text) return `The order is of ${orders[0]!.buyerId ?? 'no named buyer'}.`;
  const byStatus = [...new Set(orders.map(({ status }) => status))].map(
    (status) => `${figure(orders.filter((order) => order.status === status).length)} ${status}`,
  );
  return `${text} has ${counted(orders.length, 'order')}: ${byStatus.join(', ')}.`;
}

function orderItem(order: OrderView): HTMLElement {
  const { id, productId, quantity, status, createdAt, expiresAt, reference, items, amount, currency } = order;
  const notes = [
    joined(' · ', [
      items?.map((item) => `${figure(item.quantity)} × ${item.variantId}`).join(', '),
      amount !== undefined && money(amount, currency!),
      order.refundedQuantity && `${figure(order.refundedQuantity)} refunded`,
      order.fromEntry && 'won by an entry',
    ]),
    status === 'held' && expiresAt ? `Until ${localAndUtc(expiresAt)}` : localAndUtc(createdAt),
    joined(' · payment ', [id, reference]),
  ];
  const actions = [
    ...(status === 'held' || status === 'expired' ? [button('Confirm', '', () => openConfirm(order))] : []),
    ...(status === 'held' ? [button('Cancel', '', () => openCancel(order))] : []),
    ...(status === 'confirmed' ? [button('Refund', '', () => openRefund(order))] : []),
  ];
  return foundItem(`${figure(quantity)} × ${productId} `, status, notes, actions);
}

function entryItem(productId: string, entry: EntryView): HTMLElement {
  const { variantId, quantity, status, position, enteredAt } = entry;
  const wish = `${figure(quantity)} × ${variantId ?? productId}`;
  const notes = [joined(' · ', [wish, position && `place ${figure(position)}`]), localAndUtc(enteredAt)];
  const actions = status === 'waiting' ? [button('Withdraw', '', () => openWithdraw(productId, entry))] : [];
  return foundItem(`Entry for ${productId} `, status, notes, actions);
}

function foundItem(title: string, status: string, notes: string[], actions: HTMLElement[]): HTMLElement {
  return element(
    'li',
    '',
    element('div', '', title, badge(status)),
    ...notes.map((note) => element('p', 'muted', note)),
    element('div', 'actions change', ...actions),
  );
}
