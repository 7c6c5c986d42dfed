import { ENTRY_EVENT_TYPES, ORDER_EVENT_TYPES } from '../../contract/events.js';
import type { ChangesByType, EventPage, TermChanges } from '../../contract/events.js';
import { COUNT, listOf, oneOf, orNull, shape, TEXT, TIME, type Schema } from '../../stock/input/schema.js';
import { AMOUNT, ENTRY_REQUEST, FLAG, METADATA, ORDER, REQUIREMENT } from './schemas.js';

/** The compiler holds `properties` to the `changes` of that type of event. */
function changesOf<Type extends keyof ChangesByType>(
  type: Type,
  properties: Record<keyof ChangesByType[Type], Schema>,
  required = Object.keys(properties),
): Schema {
  const title = `${type.replace(/(?:^|[._])(\w)/g, (_, letter: string) => letter.toUpperCase())}Event`;
  const changes = { type: 'object', properties, required: required.length > 0 ? required : undefined };
  return eventOf(title, [type], { changes });
}

function eventOf(title: string, types: readonly string[], fields: Record<string, Schema>): Schema {
  return shape(title, { id: TEXT, type: oneOf(types), at: TIME, productId: TEXT, ...fields });
}

const TERMS: Record<keyof TermChanges, Schema> = {
  perBuyerLimit: orNull(COUNT),
  holdSeconds: orNull(COUNT),
  startsAt: orNull(TIME),
  endsAt: orNull(TIME),
  price: orNull(AMOUNT),
  currency: orNull(TEXT),
  metadata: orNull(METADATA),
  requires: { ...orNull(REQUIREMENT), title: undefined },
};

const CREATED = {
  ...TERMS,
  stock: { ...COUNT, description: 'With variants and no cap, it is their sum.' },
  variants: listOf(shape(undefined, { id: TEXT, stock: COUNT, price: orNull(AMOUNT) })),
  capped: FLAG,
  draw: FLAG,
  seedHash: TEXT,
  waitingList: FLAG,
};

const UPDATED = {
  ...TERMS,
  paused: FLAG,
  variant: shape(undefined, { id: TEXT, price: orNull(AMOUNT) }),
  orderReference: shape(undefined, { orderId: TEXT, reference: TEXT }),
};

const RESTOCKED = { delta: { type: 'integer' }, total: COUNT, variantId: TEXT };

const EVENT: Schema = {
  title: 'Event',
  description: 'Its `type` says which of these it is. Skip a type that you do not know.',
  oneOf: [
    eventOf('OrderEvent', ORDER_EVENT_TYPES, { order: ORDER }),
    eventOf('EntryEvent', ENTRY_EVENT_TYPES, { entry: shape(undefined, ENTRY_REQUEST) }),
    changesOf('product.created', CREATED, ['stock']),
    changesOf('product.updated', UPDATED, []),
    changesOf('product.restocked', RESTOCKED, ['delta', 'total']),
    changesOf('product.drawn', { seed: TEXT }),
    changesOf('product.waiting_list_closed', { lost: COUNT }),
    changesOf('entry.passed_over', { count: COUNT }),
  ],
};

export const EVENT_PAGE = shape<EventPage>('EventPage', {
  items: listOf(EVENT),
  next: { ...TEXT, description: 'The place to resume from. It is never null.' },
});
