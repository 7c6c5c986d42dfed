import type { OrderView, Page, ProductView } from '../../contract/views.js';
import { ask, productPath, Refusal } from './api.js';
import { element, find, onSubmit } from './dom.js';
import { counted, figure, localAndUtc } from './wording.js';

const ORDERS_PER_PRODUCT = 100;

/** Looks in every product, shown or not. If one cannot be read it fails, and never says "no orders". */
export function wireBuyerSearch(): void {
  onSubmit(find('#search'), async () => {
    const buyerId = find<HTMLInputElement>('#buyer').value.trim();
    find('#found').replaceChildren();
    const pages: Page<OrderView>[] = [];
    for (let cursor: string | null = ''; cursor !== null;) {
      const products: Page<ProductView> = await ask(`/products?cursor=${cursor}`);
      pages.push(...(await Promise.all(products.items.map(({ id }) => ordersOf(id, buyerId)))));
      cursor = products.next;
    }

    const orders = pages.flatMap(({ items }) => items).sort((a, b) => b.createdAt.localeCompare(a.createdAt));
    find('#found').append(...orders.map(orderItem));
    const cut = pages.some(({ next }) => next !== null);
    return (
      verdict(buyerId, orders) + (cut ? ` Only a product's first ${ORDERS_PER_PRODUCT} are counted.` : '')
    );
  });
}

function ordersOf(productId: string, buyerId: string): Promise<Page<OrderView>> {
  const query = new URLSearchParams({ buyerId, limit: `${ORDERS_PER_PRODUCT}` });
  return ask<Page<OrderView>>(`${productPath(productId)}/orders?${query}`).catch((error: unknown) => {
    if (error instanceof Refusal && error.code === 'unknown_product') return { items: [], next: null };
    throw error;
  });
}

function verdict(buyerId: string, orders: OrderView[]): string {
  if (orders.length === 0) return `${buyerId} has no orders.`;
  const byStatus = [...new Set(orders.map(({ status }) => status))].map(
    (status) => `${figure(orders.filter((order) => order.status === status).length)} ${status}`,
  );
  return `${buyerId} has ${counted(orders.length, 'order')}: ${byStatus.join(', ')}.`;
}

function orderItem({
  id,
  productId,
  quantity,
  status,
  createdAt,
  expiresAt,
  reference,
}: OrderView): HTMLElement {
  const notes = [
    localAndUtc(createdAt),
    status === 'held' && expiresAt && `Until ${localAndUtc(expiresAt)}`,
    reference === undefined ? id : `${id} · payment ${reference}`,
  ];
  return element(
    'li',
    '',
    element('div', '', `${figure(quantity)} × ${productId} `, element('span', `badge ${status}`, status)),
    ...notes.flatMap((note) => (note ? element('span', 'muted', note) : [])),
  );
}
