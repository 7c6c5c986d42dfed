// What `nest-seckill/stock` and `nest-seckill/client` both export. Every name here is kept in later releases.
export { SeckillError, type ErrorCode } from './errors.js';
export type { EventPage, EventView } from './events.js';
export type * from './inputs.js';
export type {
  AuditFinding,
  AuditReport,
  AvailabilityView,
  BlockedBuyerView,
  BlockView,
  EntryStatus,
  EntryView,
  GroupView,
  Metadata,
  OrderItemView,
  OrderStatus,
  OrderView,
  Page,
  ProductView,
  PurchaseView,
  Replayable,
  RequirementView,
  SaleState,
  VariantView,
} from './views.js';
