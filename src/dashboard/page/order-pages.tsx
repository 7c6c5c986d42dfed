// The search, and an order's page.
import type { JSX } from 'preact';
import type { SeckillError } from '../../client/index.js';
import type { EventView } from '../../contract/events.js';
import type { EntryView, OrderView } from '../../contract/views.js';
import { client, readState, storeNow, usePoll } from './api.js';
import { Action } from './dialog.js';
import * as forms from './order-forms.js';
import { Badge, Facts, Link, Loaded, Paged, Table, type Columns } from './parts.js';
import { counted, figure, joined, localAndUtc, localTime, money, timeOfDay, unitsOf } from './wording.js';

const MAX_FOUND = 200;

/** `id` is its product's. */
type FoundEntry = EntryView & { id: string };

const buyerLink = ({ buyerId }: { buyerId: string | null }): JSX.Element | string =>
  buyerId === null ? 'No named buyer' : <Link search={buyerId}>{buyerId}</Link>;

const productLink = (product: string): JSX.Element => <Link product={product}>{product}</Link>;

const orderLink = ({ productId, id, status }: OrderView): (JSX.Element | string)[] => [
  <Link product={productId} order={id}>
    {id}
  </Link>,
  ' ',
  <Badge state={status} />,
];

export const ORDER_COLUMNS: Columns<OrderView> = {
  Order: orderLink,
  Buyer: buyerLink,
  For: unitsOf,
  Amount: ({ amount, currency }) => money(amount, currency),
  Made: ({ createdAt }) => localTime(createdAt),
};

export const entryColumns = <Entry extends EntryView>(
  productOf: (entry: Entry) => string,
): Columns<Entry> => ({
  Buyer: buyerLink,
  For: (entry) => `${figure(entry.quantity)} × ${entry.variantId ?? productOf(entry)}`,
  Entry: ({ status, position }) => [position && `place ${figure(position)} `, <Badge state={status} />],
  Order: ({ order }) => order && orderLink(order),
  '': (entry) =>
    entry.status === 'waiting' && (
      <Action label="Withdraw" form={() => forms.withdrawForm(productOf(entry), entry)} />
    ),
});

/** Text that cannot be an id of one kind may still be one of another. Any other failure must not read as "none". */
function orNone(error: SeckillError): [] {
  if (error.code === 'invalid_request' || error.code.startsWith('unknown_')) return [];
  throw error;
}

async function ordersBy(field: string, text: string): Promise<OrderView[]> {
  const orders: OrderView[] = [];
  let cursor: string | undefined;
  do {
    const { items, next } = await client.findOrders({ [field]: text, cursor, limit: MAX_FOUND });
    orders.push(...items);
    cursor = next ?? undefined;
  } while (cursor && orders.length < MAX_FOUND);
  return orders;
}

export function SearchPage({ text }: { text: string }): JSX.Element {
  const search = async (): Promise<{ orders: OrderView[]; entries: FoundEntry[]; note: string }> => {
    const { products, damaged } = await readState({});
    const lists = products.filter(({ waiting, state }) => waiting !== undefined && state !== 'damaged');
    const [orders, entries] = await Promise.all([
      Promise.all(['orderId', 'reference', 'buyerId'].map((field) => ordersBy(field, text).catch(orNone))),
      Promise.all(
        lists.map(({ id }) => client.getEntry(id, text).then((entry) => ({ ...entry, id }), orNone)),
      ),
    ]);
    const unique = [...new Map(orders.flat().map((order) => [order.id, order])).values()];
    const note = joined(' ', [
      `Searched at ${timeOfDay(storeNow())}.`,
      unique.length >= MAX_FOUND && 'There may be more.',
      damaged.length > 0 && `${counted(damaged.length, 'damaged product')} could not be searched.`,
    ]);
    return {
      orders: unique.sort((a, b) => b.createdAt.localeCompare(a.createdAt)),
      entries: entries.flat(),
      note,
    };
  };
  return (
    <Loaded {...usePoll(search, text, false)}>
      {({ orders, entries, note }) => (
        <section class="panel">
          <h2>{`${counted(orders.length, 'order')} for “${text}”`}</h2>
          <p class="muted">{note}</p>
          <Table
            rows={orders}
            keyOf={({ id }) => id}
            columns={{ ...ORDER_COLUMNS, Product: ({ productId }) => productLink(productId) }}
          />
          <h2>Entries</h2>
          <Table
            rows={entries}
            keyOf={({ id }) => id}
            columns={{
              Product: ({ id }) => productLink(id),
              ...entryColumns<FoundEntry>(({ id }) => id),
            }}
          />
        </section>
      )}
    </Loaded>
  );
}

export function OrderPage({ productId, id }: { productId: string; id: string }): JSX.Element {
  const page = (order: OrderView): JSX.Element => {
    const { status, buyerId, currency, expiresAt, refundedQuantity, refundedAmount, writtenOffQuantity } =
      order;
    const button = (label: string, fits: boolean, form: typeof forms.cancelForm): JSX.Element => (
      <Action label={label} role="support" off={!fits} form={() => form(order)} />
    );
    const facts = {
      Buyer: buyerLink(order),
      Product: productLink(productId),
      For: unitsOf(order),
      Amount: money(order.amount, currency),
      'Payment reference': order.reference,
      'To be paid by': status === 'held' && expiresAt && localAndUtc(expiresAt),
      Refunded: joined(', ', [
        refundedQuantity && counted(refundedQuantity, 'unit'),
        refundedAmount && money(refundedAmount, currency),
        writtenOffQuantity && `${figure(writtenOffQuantity)} written off`,
      ]),
      How: joined(', ', [order.fromEntry && 'Won by an entry', order.override && 'With an override']),
      Metadata: order.metadata && JSON.stringify(order.metadata),
    };
    return (
      <>
        <section class="panel" aria-label="Order">
          <h3>{['Order ', id, ' ', <Badge state={status} />]}</h3>
          <div class="actions buttons">
            {button('Confirm', status === 'held' || status === 'expired', forms.confirmForm)}
            {button('Extend', status === 'held', forms.extendForm)}
            {button('Cancel', status === 'held', forms.cancelForm)}
            {button('Refund', status === 'confirmed' || !!order.netAmount, forms.refundForm)}
            {button('Block buyer', buyerId !== null, () => forms.blockForm(productId, buyerId!))}
          </div>
          <Facts class="facts" of={facts} />
        </section>
        <section class="panel" aria-label="History">
          <h2>History</h2>
          <Paged
            read={(page) => client.listOrderEvents(productId, id, page)}
            keyOf={(event) => event.id}
            columns={{
              What: whatHappened,
              When: ({ at }) => localTime(at),
              Who: ({ actor }) => actor ?? 'not recorded',
              Why: ({ reason }) => reason,
            }}
          />
        </section>
      </>
    );
  };
  return <Loaded {...usePoll(() => client.getOrder(productId, id), id)}>{page}</Loaded>;
}

function whatHappened(event: EventView): string {
  if (!('order' in event)) return 'payment reference added';
  const { type, order, refund } = event;
  return joined(', ', [
    type.replace('order.', '').replace('_', ' '),
    order.status === 'held' && order.expiresAt && `until ${localTime(order.expiresAt)}`,
    refund?.quantity &&
      `${counted(refund.quantity, 'unit')} ${refund.restock ? 'back on sale' : 'written off'}`,
    money(refund?.amount, order.currency),
    refund ? refund.reference : type === 'order.confirmed' && order.reference,
  ]);
}
