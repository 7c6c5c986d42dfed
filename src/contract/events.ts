// The events of the feed and of webhooks. An event's `type` says which fields it has.
import type { EntryView, Metadata, OrderView, RequirementView } from './views.js';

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

/** In an update, null is a term that was cleared. */
export interface TermChanges {
  perBuyerLimit?: number | null;
  holdSeconds?: number | null;
  startsAt?: string | null;
  endsAt?: string | null;
  price?: number | null;
  currency?: string | null;
  metadata?: Metadata | null;
  requires?: RequirementView | null;
}

/** The `changes` of each type of event that has them. */
export interface ChangesByType {
  'product.created': TermChanges & {
    /** With variants and no cap, it is their sum. */
    stock: number;
    variants?: { id: string; stock: number; price: number | null }[];
    capped?: boolean;
    draw?: boolean;
    seedHash?: string;
    waitingList?: boolean;
  };
  'product.updated': TermChanges & {
    paused?: boolean;
    /** A variant was added, or its price was changed. */
    variant?: { id: string; price: number | null };
    /** A confirmed order got its first reference. */
    orderReference?: { orderId: string; reference: string };
  };
  'product.restocked': { delta: number; total: number; variantId?: string };
  'product.drawn': { seed: string };
  'product.waiting_list_closed': { lost: number };
  'entry.passed_over': { count: number };
}

type EventOf<Type, Fields> = { id: string; type: Type; at: string; productId: string } & Fields;

export type EventView =
  | EventOf<(typeof ORDER_EVENT_TYPES)[number], { order: OrderView }>
  | EventOf<
      (typeof ENTRY_EVENT_TYPES)[number],
      { entry: Pick<EntryView, 'buyerId' | 'variantId' | 'quantity'> }
    >
  | { [Type in keyof ChangesByType]: EventOf<Type, { changes: ChangesByType[Type] }> }[keyof ChangesByType];

export interface EventPage {
  items: EventView[];
  /** The place to resume from. The feed has no last page, so it is never null. */
  next: string;
}
