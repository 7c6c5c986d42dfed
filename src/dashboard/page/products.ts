import type { DashboardState } from '../dashboard.controller.js';
import { find, setText } from './dom.js';
import { ProductCard } from './product-card.js';
import { figure } from './wording.js';

const cards = new Map<string, ProductCard>();
const filter = find<HTMLInputElement>('#filter');
let truncated = false;

filter.oninput = applyFilter;

/** New products go on top. The others keep their order, or a click could pause the wrong one. */
export function showProducts(
  { products, more, partial }: DashboardState,
  refresh: () => Promise<void>,
): void {
  const listed = new Set(products.map(({ id }) => id));
  for (const [id, { node }] of cards) {
    node.classList.toggle('stale', !listed.has(id));
    if (listed.has(id) || partial) continue;
    node.remove();
    cards.delete(id);
  }
  for (const product of products.toReversed()) {
    let card = cards.get(product.id);
    if (!card) {
      cards.set(product.id, (card = new ProductCard(product, refresh)));
      find('#products').prepend(card.node);
    }
    card.show(product);
  }
  truncated = more;
  applyFilter();
}

export function tickProducts(now: number): void {
  cards.forEach((card) => card.tick(now));
}

function applyFilter(): void {
  const wanted = filter.value.trim().toLowerCase();
  for (const [id, { node }] of cards) node.hidden = !id.toLowerCase().includes(wanted);
  setText(find('#products-note'), note());
}

function note(): string {
  if (truncated) return `These are the first ${figure(cards.size)} by id. GET /products lists them all.`;
  if (cards.size === 0) return 'There are no products yet.';
  return [...cards.values()].every(({ node }) => node.hidden) ? 'No product matches the filter.' : '';
}
