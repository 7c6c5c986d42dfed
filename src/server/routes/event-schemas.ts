import { ENTRY_EVENT_TYPES, ORDER_EVENT_TYPES } from '../../contract/events.js';
import type { ChangesByType, EventPage, RefundFacts } from '../../contract/events.js';
import { LEVEL_TERMS, TERMS } from '../../contract/terms.js';
import { COUNT, listOf, oneOf, orNull, shape, TEXT, TIME } from '../../stock/input/schema.js';
import type { Fields, Schema } from '../../stock/input/schema.js';
import { AMOUNT, ENTRY_REQUEST, FLAG, ORDER, termSchemas } from './schemas.js';

function eventOf(
  title: string,
  types: readonly string[],
  fields: Record<string, Schema>,
  optional = {},
): Schema {
  const actor = { ...orNull(TEXT), description: 'A name of the staff, `shop`, `buyer` or `system`.' };
  return shape(
    title,
    { id: TEXT, type: oneOf(types), at: TIME, productId: TEXT, actor, ...fields },
    { reason: TEXT, ...optional },
  );
}

const LEVEL_CHANGES = termSchemas(LEVEL_TERMS, true);
const PRODUCT_CHANGES = {
  ...termSchemas(TERMS, true),
  variants: listOf(shape('VariantChanges', { id: TEXT }, { stock: COUNT, group: TEXT, ...LEVEL_CHANGES })),
  groups: listOf(shape('GroupChanges', { id: TEXT }, LEVEL_CHANGES)),
  waitingList: FLAG,
};

/** The required and the optional `changes` of each type. The compiler holds them to the contract. */
const CHANGES: { [Type in keyof ChangesByType]: Fields<ChangesByType[Type]> } = {
  'product.created': [
    { stock: { ...COUNT, description: 'With variants and no cap, it is the sum of those in this event.' } },
    { ...PRODUCT_CHANGES, capped: FLAG, draw: FLAG, seedHash: TEXT, rehearsal: FLAG },
  ],
  'product.updated': [
    {},
    {
      ...PRODUCT_CHANGES,
      variant: shape(undefined, { id: TEXT, price: orNull(AMOUNT) }),
      orderReference: shape(undefined, { orderId: TEXT, reference: TEXT }),
    },
  ],
  'product.restocked': [{ delta: { type: 'integer' }, total: COUNT }, { variantId: TEXT }],
  'product.stock_set': [
    {},
    { total: COUNT, variants: listOf(shape(undefined, { id: TEXT, total: COUNT })), sequence: COUNT },
  ],
  'product.drawn': [{ seed: TEXT }],
  'product.waiting_list_closed': [{ lost: COUNT }],
  'product.buyers_blocked': [{ buyerIds: listOf(TEXT) }],
  'product.buyer_unblocked': [{ buyerId: TEXT }],
  'product.holds_postponed': [{ count: COUNT }],
  'product.indexed': [{}],
  'entry.passed_over': [{ count: COUNT }],
};

const REFUND = shape<RefundFacts>(
  'Refund',
  { quantity: COUNT, restock: FLAG },
  { amount: AMOUNT, reference: TEXT },
);

export const EVENT: Schema = {
  title: 'Event',
  description: 'Its `type` says which of these it is. Skip a type that you do not know.',
  oneOf: [
    eventOf('OrderEvent', ORDER_EVENT_TYPES, { order: ORDER }, { refund: REFUND }),
    eventOf('EntryEvent', ENTRY_EVENT_TYPES, {
      entry: shape(undefined, ENTRY_REQUEST, { maxAmount: AMOUNT }),
    }),
    ...Object.entries(CHANGES).map(([type, [required, optional]]) => {
      const title = `${type.replace(/(?:^|[._])(\w)/g, (_, letter: string) => letter.toUpperCase())}Event`;
      return eventOf(title, [type], { changes: shape(undefined, required, optional) });
    }),
  ],
};

export const EVENT_PAGE = shape<EventPage>('EventPage', {
  items: listOf(EVENT),
  next: { ...TEXT, description: 'The place to resume from. It is never null.' },
});
