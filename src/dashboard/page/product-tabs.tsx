// The lists on a product's page.
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { ENTRY_STATUSES, ORDER_STATUSES } from '../../contract/views.js';
import type { GroupView, ProductView, VariantView } from '../../contract/views.js';
import type { BacklogView } from '../../contract/webhooks.js';
import { client } from './api.js';
import { Action } from './dialog.js';
import { blockForm, unblockForm } from './order-forms.js';
import { entryColumns, ORDER_COLUMNS } from './order-pages.js';
import { Badge, Facts, Link, Paged, Pager, PAGE_SIZE, Table } from './parts.js';
import { restockForm, retryWebhookForm, skipWebhookForm } from './product-forms.js';
import { addVariantsForm, describeTerms, levelForm } from './terms-forms.js';
import { counted, figure, joined, localTime, money } from './wording.js';

type Props = { product: ProductView };
type Filtered<Row> = { matches: Row[]; rows: Row[]; filter: JSX.Element; pager: JSX.Element };

const sumOf = (variants: VariantView[], name: 'sold' | 'held' | 'total'): string =>
  figure(variants.reduce((sum, variant) => sum + variant[name], 0));

const termsLine = (terms: Omit<GroupView, 'price'>): string =>
  joined(
    ' · ',
    Object.entries(describeTerms({ ...terms, price: null })).map((term) => term.join(': ')),
  );

/** Filters a list that the page holds whole, and shows one page of it, so that 2,000 rows cost what 50 do. */
function useFiltered<Row>(all: Row[], textOf: (row: Row) => string): Filtered<Row> {
  const [{ text, page }, setView] = useState({ text: '', page: 0 });
  const matches = all.filter((row) => textOf(row).toLowerCase().includes(text.trim().toLowerCase()));
  const onInput = (event: Event): void =>
    setView({ text: (event.target as HTMLInputElement).value, page: 0 });
  const end = (page + 1) * PAGE_SIZE;
  return {
    matches,
    rows: matches.slice(end - PAGE_SIZE, end),
    filter: (
      <input type="search" aria-label="Filter" placeholder="Filter" autocapitalize="off" onInput={onInput} />
    ),
    pager: <Pager page={page} more={end < matches.length} onTurn={(page) => setView({ text, page })} />,
  };
}

export function Variants({ product }: Props): JSX.Element {
  const { matches, rows, filter, pager } = useFiltered(product.variants!, ({ id, group, state }) =>
    joined('\n', [id, group, state.replace('_', ' ')]),
  );
  const totals = (['sold', 'held', 'total'] as const).map((name) => `${sumOf(matches, name)} ${name}`);
  return (
    <>
      <div class="actions">
        <p>{`${counted(matches.length, 'variant')}: ${totals.join(', ')}`}</p>
        {filter}
        <Action label="Add variants" form={() => addVariantsForm(product)} />
      </div>
      <Table
        rows={rows}
        keyOf={({ id }) => id}
        columns={{
          Variant: (row) => [row.id, ' ', <Badge state={row.state} />, <p class="muted">{termsLine(row)}</p>],
          Group: !!product.groups?.length && (({ group }) => group),
          Price: !!product.currency && (({ price }) => money(price, product.currency)),
          Sold: ({ sold }) => figure(sold),
          Held: ({ held }) => figure(held),
          Available: ({ remaining }) => figure(remaining),
          Waiting: product.waiting !== undefined && (({ waiting = 0 }) => figure(waiting)),
          Total: ({ total, shortfall }) => joined(', ', [figure(total), shortfall && `${shortfall} short`]),
          '': (row) => [
            <Action label="Restock" form={() => restockForm(product, row)} />,
            <Action
              label="Edit"
              form={() => levelForm(product, 'variants', { ...row, price: row.ownPrice })}
            />,
          ],
        }}
      />
      {pager}
    </>
  );
}

export function Groups({ product }: Props): JSX.Element {
  const { rows, filter, pager } = useFiltered(product.groups!, ({ id }) => id);
  const variantsOf = ({ id }: GroupView): VariantView[] =>
    product.variants!.filter(({ group }) => group === id);
  return (
    <>
      <div class="actions">{filter}</div>
      <Table
        rows={rows}
        keyOf={({ id }) => id}
        columns={{
          Group: (row) => [row.id, <p class="muted">{termsLine(row)}</p>],
          Price: !!product.currency && (({ price }) => money(price ?? product.price, product.currency)),
          Variants: (row) => figure(variantsOf(row).length),
          Sold: (row) => sumOf(variantsOf(row), 'sold'),
          Held: (row) => sumOf(variantsOf(row), 'held'),
          Total: (row) => sumOf(variantsOf(row), 'total'),
          '': (row) => <Action label="Edit" form={() => levelForm(product, 'groups', row)} />,
        }}
      />
      {pager}
    </>
  );
}

export const Orders = ({ product: { id } }: Props): JSX.Element => (
  <Paged
    statuses={ORDER_STATUSES}
    read={(page) => client.listOrders(id, page)}
    keyOf={(order) => order.id}
    columns={ORDER_COLUMNS}
  />
);

export const Entries = ({ product: { id } }: Props): JSX.Element => (
  <Paged
    statuses={ENTRY_STATUSES}
    read={(page) => client.listEntries(id, page)}
    keyOf={({ buyerId }) => buyerId}
    columns={entryColumns(() => id)}
  />
);

export function Blocked({ product: { id } }: Props): JSX.Element {
  return (
    <>
      <div class="actions">
        <Action label="Block buyers" role="support" form={() => blockForm(id)} />
      </div>
      <Paged
        read={(page) => client.listBlockedBuyers(id, page)}
        keyOf={({ buyerId }) => buyerId}
        columns={{
          Buyer: ({ buyerId }) => <Link search={buyerId}>{buyerId}</Link>,
          Since: ({ blockedAt }) => localTime(blockedAt),
          By: ({ actor }) => actor,
          Reason: ({ reason }) => reason,
          '': ({ buyerId }) => (
            <Action label="Unblock" role="support" form={() => unblockForm(id, buyerId)} />
          ),
        }}
      />
    </>
  );
}

export function Webhooks({ backlog }: { backlog: BacklogView | undefined }): JSX.Element | undefined {
  if (!backlog) return undefined;
  const { undelivered, lastError, nextEvent, rejectedAlone } = backlog;
  const facts = {
    'To deliver': counted(undelivered, 'event'),
    'Next event': nextEvent && `${nextEvent.type}, ${nextEvent.id}`,
    'Last try': lastError,
  };
  return (
    <>
      <div class="actions">
        <Action label="Try now" off={!lastError} form={() => retryWebhookForm(backlog)} />
        <Action label="Skip the event" off={!rejectedAlone} form={() => skipWebhookForm(backlog)} />
        <span class="muted">An event can be skipped once the receiver has rejected it alone.</span>
      </div>
      <Facts class="facts" of={facts} />
    </>
  );
}
