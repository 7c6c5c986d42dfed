import type { ErrorCode } from '../../contract/errors.js';
import { CLAIM_VALUE, COUNT, listOf, oneOf, orNull, shape, TEXT, TIME } from '../../stock/input/schema.js';
import { ENTRY_STATUSES, FINDING_CODES, ORDER_STATUSES, SALE_STATES } from '../../contract/views.js';
import type {
  AuditFinding,
  AuditReport,
  AvailabilityView,
  EntryView,
  OrderItemView,
  RequirementView,
  VariantView,
  OrderStatus,
  OrderView,
  ProductView,
} from '../../contract/views.js';

export const FLAG = { type: 'boolean' };
export const AMOUNT = { ...COUNT, description: "In the currency's smallest unit." };
export const METADATA = { type: 'object', additionalProperties: TEXT };

const ORDER_ITEM = shape<OrderItemView>(
  'OrderItem',
  { variantId: TEXT, quantity: COUNT, price: AMOUNT, refundedQuantity: COUNT },
  ['price', 'refundedQuantity'],
);

export const ORDER = shape<OrderView>(
  'Order',
  {
    id: TEXT,
    productId: TEXT,
    buyerId: orNull(TEXT),
    quantity: COUNT,
    status: oneOf(ORDER_STATUSES),
    createdAt: TIME,
    expiresAt: { ...orNull(TIME), description: "A hold's deadline." },
    reference: { ...TEXT, description: "The payment's id, if one was given to confirm it." },
    items: listOf(ORDER_ITEM),
    amount: AMOUNT,
    currency: TEXT,
    confirmedAt: orNull(TIME),
    refundedQuantity: COUNT,
    refundedAmount: AMOUNT,
    metadata: METADATA,
    fromEntry: { ...FLAG, description: 'An entry of the draw or the waiting list won it.' },
  },
  [
    'reference',
    'items',
    'amount',
    'currency',
    'confirmedAt',
    'refundedQuantity',
    'refundedAmount',
    'metadata',
    'fromEntry',
  ],
);

export const PURCHASE = shape('Purchase', { order: ORDER, remaining: COUNT });

const VARIANT = shape<VariantView>('Variant', {
  id: TEXT,
  total: COUNT,
  available: COUNT,
  held: COUNT,
  sold: COUNT,
  remaining: { ...COUNT, description: 'What could be bought now, given the cap.' },
  price: orNull(AMOUNT),
});

export const REQUIREMENT = shape<RequirementView>('Requirement', {
  claim: TEXT,
  value: CLAIM_VALUE,
  until: orNull(TIME),
});

export const PRODUCT = shape<ProductView>(
  'Product',
  {
    id: TEXT,
    state: { ...oneOf(SALE_STATES), description: 'The first of these that fits.' },
    total: { ...COUNT, description: 'Always available + held + sold.' },
    available: COUNT,
    held: COUNT,
    sold: COUNT,
    perBuyerLimit: orNull(COUNT),
    holdSeconds: orNull(COUNT),
    startsAt: orNull(TIME),
    endsAt: orNull(TIME),
    serverTime: { ...TIME, description: "The store's clock, which opens and ends the sale." },
    variants: listOf(VARIANT),
    capped: { ...FLAG, description: "Whether the product's counters are a cap that its variants share." },
    price: AMOUNT,
    currency: TEXT,
    metadata: METADATA,
    requires: REQUIREMENT,
    waiting: { ...COUNT, description: 'How many entries wait.' },
    draw: shape(undefined, {
      seedHash: TEXT,
      seed: { ...orNull(TEXT), description: 'Null until the opening.' },
    }),
  },
  ['variants', 'capped', 'price', 'currency', 'metadata', 'requires', 'waiting', 'draw'],
);

export const AVAILABILITY = shape<AvailabilityView>('Availability', { items: listOf(PRODUCT) });

export const ENTRY_REQUEST = { buyerId: TEXT, variantId: orNull(TEXT), quantity: COUNT };

export const ENTRY = shape<EntryView>('Entry', {
  ...ENTRY_REQUEST,
  status: oneOf(ENTRY_STATUSES),
  position: {
    ...orNull(COUNT),
    description: 'From 1, among those who wait for the same variant. Null before the draw.',
  },
  order: { ...orNull(ORDER), title: undefined },
  enteredAt: TIME,
});

export const AUDIT = shape<AuditReport>('Audit', {
  ok: { type: 'boolean' },
  problems: listOf(shape<AuditFinding>(undefined, { code: oneOf(FINDING_CODES), detail: TEXT })),
  problemCount: { ...COUNT, description: 'Of all problems. Only the first hundred are listed.' },
  checked: shape<AuditReport['checked']>(undefined, { orders: COUNT, events: COUNT, buyers: COUNT }),
});

/** The refusals of a change that is open only to orders in `statuses`. */
export function unless(...statuses: OrderStatus[]): { problems: ErrorCode[] } {
  const others = ORDER_STATUSES.filter((status) => !statuses.includes(status));
  return { problems: others.map((status) => `order_${status}` as const) };
}

export const PURCHASE_REFUSALS: ErrorCode[] = [
  'unknown_product',
  'ended',
  'paused',
  'not_started',
  'limit_reached',
  'sold_out',
  'insufficient_stock',
  'unknown_variant',
  'not_eligible',
  'rate_limited',
  ...unless('held', 'confirmed').problems,
];

export const ENTRY_REFUSALS: ErrorCode[] = [
  'no_waiting_list',
  'unknown_variant',
  'already_entered',
  'ended',
  'not_started',
  'not_eligible',
  'limit_reached',
  'waiting_list_full',
  'rate_limited',
];

export const DEMO_ROUTE = {
  methods: ['get', 'post'],
  problems: [
    'not_found',
    'unknown_product',
    'ended',
    'paused',
    'not_started',
    'outcome_unknown',
  ] as ErrorCode[],
};
