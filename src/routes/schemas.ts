import type { ErrorCode } from '../contract/errors.js';
import { COUNT, listOf, oneOf, orNull, shape, TEXT, TIME } from '../validation/schema.js';
import { FINDING_CODES, ORDER_STATUSES, SALE_STATES } from '../contract/views.js';
import type {
  AuditFinding,
  AuditReport,
  EventView,
  OrderStatus,
  OrderView,
  ProductView,
} from '../contract/views.js';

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
  },
  ['reference'],
);

export const PURCHASE = shape('Purchase', { order: ORDER, remaining: COUNT });

export const PRODUCT = shape<ProductView>('Product', {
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
});

const EVENT_TYPES: EventView['type'][] = [
  ...ORDER_STATUSES.map((status) => `order.${status}` as const),
  'order.extended',
  'product.created',
  'product.updated',
  'product.restocked',
];

export const EVENT = shape<EventView>(
  'Event',
  {
    id: TEXT,
    type: oneOf(EVENT_TYPES),
    at: TIME,
    productId: TEXT,
    order: ORDER,
    changes: { type: 'object', description: 'What a product.* event changed.' },
  },
  ['order', 'changes'],
);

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
  'rate_limited',
  ...unless('held', 'confirmed').problems,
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
