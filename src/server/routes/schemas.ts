import type { ErrorCode } from '../../contract/errors.js';
import { LEVEL_TERMS, TERMS, type TermName } from '../../contract/terms.js';
import * as View from '../../contract/views.js';
import { schemaOf } from '../../stock/input/fields.js';
import { ProductDto } from '../../stock/input/inputs.js';
import { COUNT, listOf, oneOf, orNull, shape, TEXT, TIME, type Schema } from '../../stock/input/schema.js';

export const FLAG = { type: 'boolean' };
export const AMOUNT = { ...COUNT, description: "In the currency's smallest unit." };
const DECIMALS = { ...COUNT, description: 'How many digits of an amount follow the decimal point.' };
const SERVED_TO = { ...TEXT, description: 'The highest `rank` that has won.' };

/** A term is shown as it is taken. */
export function termSchemas<Name extends TermName>(
  terms: Record<Name, unknown>,
  nullable?: true,
): Record<Name, Schema> {
  const { properties } = schemaOf(ProductDto);
  const names = Object.keys(terms);
  return Object.fromEntries(names.map((name) => [name, { ...properties[name], nullable }])) as Record<
    Name,
    Schema
  >;
}

const ORDER_ITEM = shape<View.OrderItemView>(
  'OrderItem',
  { variantId: TEXT, quantity: COUNT },
  { price: AMOUNT, refundedQuantity: COUNT },
);

export const ORDER = shape<View.OrderView>(
  'Order',
  {
    id: TEXT,
    productId: TEXT,
    buyerId: orNull(TEXT),
    quantity: COUNT,
    status: oneOf(View.ORDER_STATUSES),
    createdAt: TIME,
    expiresAt: { ...orNull(TIME), description: "A hold's deadline." },
  },
  {
    reference: { ...TEXT, description: "The payment's id, if one was given to confirm it." },
    items: listOf(ORDER_ITEM),
    amount: AMOUNT,
    currency: TEXT,
    currencyDecimals: DECIMALS,
    confirmedAt: orNull(TIME),
    refundedQuantity: COUNT,
    writtenOffQuantity: { ...COUNT, description: 'The refunded units that did not go back on sale.' },
    refundedAmount: AMOUNT,
    netAmount: { ...COUNT, description: 'What was paid less what was returned.' },
    refundedAt: TIME,
    metadata: { type: 'object', additionalProperties: TEXT },
    fromEntry: { ...FLAG, description: 'An entry of the draw or the waiting list won it.' },
    override: { ...FLAG, description: 'The shop made or confirmed it with `override`.' },
  },
);

export const PURCHASE = shape('Purchase', { order: ORDER, remaining: COUNT });

const COUNTERS = {
  total: { ...COUNT, description: 'Always available + held + sold.' },
  available: COUNT,
  held: COUNT,
  sold: COUNT,
};
const SHORTFALL = {
  ...COUNT,
  description: "How many more units are held or sold than the warehouse's last count.",
};
const REMAINING = { ...COUNT, description: 'What could be bought now, given the cap.' };
const STATE = { ...oneOf(View.SALE_STATES), description: 'The first of these that fits.' };
const WAITING = { ...COUNT, description: 'How many entries wait.' };
const { price: OWN_PRICE, ...UNPRICED_TERMS } = termSchemas(LEVEL_TERMS);

export const VARIANT = shape<View.VariantView>(
  'Variant',
  {
    id: TEXT,
    state: STATE,
    ...COUNTERS,
    remaining: REMAINING,
    price: { ...orNull(COUNT), description: 'The one that applies.' },
  },
  {
    group: TEXT,
    shortfall: SHORTFALL,
    ...UNPRICED_TERMS,
    ownPrice: OWN_PRICE,
    opensAt: { ...TIME, description: 'While it is scheduled, the latest start of its three levels.' },
    waiting: WAITING,
    servedTo: SERVED_TO,
  },
);

export const PRODUCT = shape<View.ProductView>(
  'Product',
  {
    id: TEXT,
    state: STATE,
    ...COUNTERS,
    ...termSchemas(View.ALWAYS_SHOWN, true),
    serverTime: { ...TIME, description: "The store's clock, which opens and ends the sale." },
  },
  {
    shortfall: SHORTFALL,
    ...termSchemas(TERMS),
    currencyDecimals: DECIMALS,
    rehearsal: FLAG,
    variantCount: COUNT,
    variants: {
      ...listOf(VARIANT),
      description: 'A list of products leaves them out where there are over 200.',
    },
    groups: listOf(shape<View.GroupView>('Group', { id: TEXT }, termSchemas(LEVEL_TERMS))),
    capped: { ...FLAG, description: "Whether the product's counters are a cap that its variants share." },
    remaining: REMAINING,
    waiting: WAITING,
    listClosed: FLAG,
    servedTo: SERVED_TO,
    draw: shape(undefined, {
      seedHash: TEXT,
      seed: { ...orNull(TEXT), description: 'Null until the opening.' },
    }),
  },
);

export const AVAILABILITY = shape<View.AvailabilityView>('Availability', { items: listOf(PRODUCT) });

export const ENTRY_REQUEST = { buyerId: TEXT, variantId: orNull(TEXT), quantity: COUNT };

export const ENTRY = shape<View.EntryView>(
  'Entry',
  {
    ...ENTRY_REQUEST,
    status: oneOf(View.ENTRY_STATUSES),
    position: {
      ...orNull(COUNT),
      description: 'From 1, among those who wait for the same variant. Null before the draw.',
    },
    order: { ...orNull(ORDER), title: undefined },
    enteredAt: TIME,
  },
  { rank: { ...TEXT, description: 'Compare it with `servedTo`.' }, maxAmount: AMOUNT },
);

export const AUDIT = shape<View.AuditReport>(
  'Audit',
  {
    ok: { type: 'boolean' },
    problems: listOf(shape<View.AuditFinding>(undefined, { code: oneOf(View.FINDING_CODES), detail: TEXT })),
    problemCount: { ...COUNT, description: 'Of all problems. Only the first hundred are listed.' },
    checked: shape<View.AuditReport['checked']>(undefined, { orders: COUNT, events: COUNT, buyers: COUNT }),
  },
  { overrides: { ...COUNT, description: 'How many orders were made or confirmed with `override`.' } },
);

/** The refusals of a change that is open only to orders in `statuses`. */
export function unless(...statuses: View.OrderStatus[]): ErrorCode[] {
  const others = View.ORDER_STATUSES.filter((status) => !statuses.includes(status));
  return others.map((status) => `order_${status}` as const);
}
