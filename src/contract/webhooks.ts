import type { EventView } from './events.js';

/** How far a product's webhooks have got. */
export interface BacklogView {
  productId: string;
  /** How many events await delivery. It is 0 when no receiver is set. */
  undelivered: number;
  /** The first of those events. It is null if there is none, or if the product is damaged. */
  nextEventId: string | null;
  nextEvent: EventView | null;
  /** Why the last try to deliver that event failed, or null if none has. */
  lastError: string | null;
  /** The receiver was up, was sent that event by itself, and rejected it. Only then is skipping it a cure. */
  rejectedAlone: boolean;
}

export interface WebhookCursorInput {
  /** Delivery goes on with the event after this one. Null is the product's start. */
  after: string | null;
}
