import type { DashboardState } from '../dashboard.service.js';
import { find, setText } from './dom.js';
import { filterText, refresh } from './live-state.js';
import { ProductCard } from './product-card.js';
import { openCreate } from './terms-forms.js';
import { reportTrouble } from './trouble.js';

/** How long after a touch or a key the cards still keep their order. */
const IN_USE_MS = 3000;

const cards = new Map<string, ProductCard>();
const list = find('#products');
const filter = find<HTMLInputElement>('#filter');
let usedAt = 0;
/** The operator has just typed a filter or made a product, and so expects the list to change. */
let expected: { createdId?: string } | undefined;

export function wireProducts(): void {
  for (const type of ['pointerdown', 'keydown']) list.addEventListener(type, () => (usedAt = Date.now()));
  filter.oninput = () => {
    expected = {};
    hideFiltered();
    void refresh();
  };
  find('#new-product').onclick = () =>
    openCreate((createdId) => {
      expected = { createdId };
      if (!matchesFilter(createdId)) filter.value = '';
    });
}

export function showProducts({ products, more, partial }: DashboardState): void {
  const listed = new Set(products.map(({ id }) => id));
  for (const [id, { node }] of cards) {
    node.classList.toggle('stale', !listed.has(id));
    // A card that is only filtered out is kept, with the outcome of an audit that may be under way.
    if (listed.has(id) || partial || (!matchesFilter(id) && node.querySelector('.outcome'))) continue;
    node.remove();
    cards.delete(id);
    if (!more && matchesFilter(id)) reportTrouble(`audit ${id}`);
  }
  for (const product of products) {
    if (!cards.has(product.id)) {
      cards.set(product.id, new ProductCard(product));
      list.append(cards.get(product.id)!.node);
    }
    cards.get(product.id)!.show(product);
  }
  hideFiltered();
  if (expected || !isInUse()) arrange(products.map(({ id }) => cards.get(id)!.node));
  cards.get(expected?.createdId ?? '')?.node.scrollIntoView({ block: 'nearest' });
  expected = undefined;
  setText(find('#products-note'), noteOf(products.length, more));
}

export function tickProducts(): void {
  cards.forEach((card) => card.tick());
}

function isInUse(): boolean {
  // A touch screen leaves :hover on whatever was last tapped.
  return Date.now() - usedAt < IN_USE_MS || (matchMedia('(hover: hover)').matches && list.matches(':hover'));
}

function arrange(nodes: HTMLElement[]): void {
  const focused = document.activeElement as HTMLElement | null;
  for (const [i, node] of nodes.entries()) if (list.children[i] !== node) list.children[i]!.before(node);
  // A node loses the focus when it is moved.
  if (document.activeElement !== focused) focused?.focus({ preventScroll: true });
}

function matchesFilter(id: string): boolean {
  return id.toLowerCase().includes(filterText().toLowerCase());
}

function hideFiltered(): void {
  for (const [id, { node }] of cards) node.hidden = !matchesFilter(id);
}

function noteOf(count: number, more: boolean): string {
  if (more) return 'Not every product is shown. To find any other, type its id or the start of it.';
  if (count > 0) return '';
  return filterText() === '' ? 'There are no products yet.' : 'No product matches the filter.';
}
