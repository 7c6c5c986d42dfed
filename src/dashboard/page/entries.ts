// Lists a product's entries or its winners in a dialog, a page at a time.
import type { Page, ProductView } from '../../contract/views.js';
import { act } from './actions.js';
import { searchFor } from './buyer-search.js';
import { badge, button, element, openDialog } from './dom.js';
import { storeNow } from './live-state.js';
import { client } from './session.js';
import { figure, joined, timeOfDay } from './wording.js';

const PAGE = 100;
/** How many pages without a winner are read before the operator is asked to go on. */
const MAX_EMPTY_PAGES = 50;

interface Row {
  buyerId: string;
  variantId?: string | null;
  quantity: number;
  status: string;
  position?: number | null;
}

type ReadPage = (cursor: string | undefined) => Promise<Page<Row>>;

export function openEntries({ id, draw }: ProductView): void {
  const notes = draw ? [`Hash: ${draw.seedHash}`, `Seed: ${draw.seed ?? 'secret until the draw'}`] : [];
  openList(`Entries for ${id}`, notes, (cursor) => client.listEntries(id, { cursor, limit: PAGE }));
}

/** Winners are read from the orders, of which there are far fewer than entries. */
export function openWinners({ id }: ProductView): void {
  openList(`Winners of ${id}`, [], async (cursor) => {
    const { items, next } = await client.listOrders(id, { cursor, limit: PAGE });
    const won = items.filter(({ fromEntry }) => fromEntry);
    return {
      items: won.map((order) => ({
        ...order,
        buyerId: order.buyerId!,
        variantId: order.items?.[0]?.variantId,
      })),
      next,
    };
  });
}

function openList(title: string, notes: string[], read: ReadPage): void {
  const head = element('tr', '', ...['Buyer', 'For', 'Status'].map((name) => element('th', '', name)));
  const body = element('tbody', '');
  const outcomes = Object.assign(element('div', 'outcomes'), { role: 'status' });
  const more = button('More', '', () => act(more, outcomes, addPage));
  const content = element(
    'div',
    '',
    element(
      'div',
      'actions',
      button('Close', '', () => dialog.close()),
    ),
    ...[...notes, `As of ${timeOfDay(storeNow())}. Press a buyer to find their orders.`].map((note) =>
      element('p', 'muted', note),
    ),
    element('table', 'rows', element('thead', '', head), body),
    outcomes,
    more,
  );
  const dialog = openDialog(title, content);

  const rowOf = ({ buyerId, variantId, quantity, status, position }: Row): HTMLElement => {
    const buyer = button(buyerId, '', () => {
      dialog.close();
      searchFor(buyerId);
    });
    const place = position ? `place ${figure(position)} ` : '';
    const cells = [[buyer], [joined(' × ', [figure(quantity), variantId])], [place, badge(status)]];
    return element('tr', '', ...cells.map((cell) => element('td', '', ...cell)));
  };

  let cursor: string | undefined;
  const addPage = async (): Promise<string> => {
    let page = await read(cursor);
    for (let i = 1; i < MAX_EMPTY_PAGES && page.items.length === 0 && page.next; i++)
      page = await read(page.next);
    body.append(...page.items.map(rowOf));
    cursor = page.next ?? undefined;
    more.hidden = page.next === null;
    return more.hidden
      ? `${figure(body.children.length)} in all.`
      : `${figure(body.children.length)} so far.`;
  };
  more.click();
}
