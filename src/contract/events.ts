// The events of the feed and of webhooks. An event's `type` says which fields it has.
import type { LevelTermName, TermName, TermValues } from './terms.js';
import type { EntryView, OrderView } from './views.js';

export const ORDER_EVENT_TYPES = [
  'order.held',
  'order.confirmed',
  'order.cancelled',
  'order.expired',
  'order.refunded',
  'order.partially_refunded',
  'order.extended',
] as const;

export const ENTRY_EVENT_TYPES = ['entry.created', 'entry.withdrawn'] as const;

/** These are in the feed, but no webhook carries them. A draw's million entries would hold up its winners' orders. */
export function isSentAsWebhook(type: EventView['type']): boolean {
  return !type.startsWith('entry.') && type !== 'product.holds_postponed' && type !== 'product.indexed';
}

/** In an update, null is a term that was cleared. */
export type TermChanges<Time = string> = TermValues<Time, TermName, null>;

export type GroupChanges<Time = string> = TermValues<Time, LevelTermName, null> & { id: string };

/** Only a new variant has `stock` and `group`. */
export type VariantChanges<Time = string> = GroupChanges<Time> & { stock?: number; group?: string };

/** The `changes` of each type of event that has them. A large change of variants is spread over several events. */
export interface ChangesByType<Time = string> {
  'product.created': TermChanges<Time> & {
    /** With variants and no cap, it is the sum of those in this event. */
    stock: number;
    variants?: VariantChanges<Time>[];
    groups?: GroupChanges<Time>[];
    capped?: boolean;
    draw?: boolean;
    seedHash?: string;
    waitingList?: boolean;
    rehearsal?: boolean;
  };
  'product.updated': TermChanges<Time> & {
    variants?: VariantChanges<Time>[];
    groups?: GroupChanges<Time>[];
    waitingList?: boolean;
    /** `PUT /products/:id/variants/:variantId` added a variant, or changed its price. */
    variant?: { id: string; price: number | null };
    /** A confirmed order got its first reference. Programs would take an order's event for a second sale. */
    orderReference?: { orderId: string; reference: string };
  };
  'product.restocked': { delta: number; total: number; variantId?: string };
  /** The totals that a warehouse's message changed, as the message gave them. */
  'product.stock_set': { total?: number; variants?: { id: string; total: number }[]; sequence?: number };
  'product.drawn': { seed: string };
  'product.waiting_list_closed': { lost: number };
  'product.buyers_blocked': { buyerIds: string[] };
  'product.buyer_unblocked': { buyerId: string };
  /** Holds that had reached their deadline were kept, for `holdsUntil` or for a winner's undelivered webhook. */
  'product.holds_postponed': { count: number };
  /** The service brought its own indexes of the product up to date. Nothing was bought or changed. */
  'product.indexed': Record<never, never>;
  'entry.passed_over': { count: number };
}

/** What one refund did. The event's order has the sums of all so far. */
export interface RefundFacts {
  quantity: number;
  /** False for a write-off. */
  restock: boolean;
  amount?: number;
  reference?: string;
}

type EventOf<Type, Fields> = {
  id: string;
  type: Type;
  at: string;
  productId: string;
  /** A name of the staff, `shop`, `buyer` or `system`. It is null for an event that was stored without. */
  actor: string | null;
  reason?: string;
} & Fields;

export type EventView =
  | EventOf<(typeof ORDER_EVENT_TYPES)[number], { order: OrderView; refund?: RefundFacts }>
  | EventOf<
      (typeof ENTRY_EVENT_TYPES)[number],
      { entry: Pick<EntryView, 'buyerId' | 'variantId' | 'quantity' | 'maxAmount'> }
    >
  | { [Type in keyof ChangesByType]: EventOf<Type, { changes: ChangesByType[Type] }> }[keyof ChangesByType];

export interface EventPage {
  items: EventView[];
  /** The place to resume from. The feed has no last page, so it is never null. */
  next: string;
}
