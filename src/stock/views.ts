import { SeckillError } from '../contract/errors.js';
import type { EventView } from '../contract/events.js';
import type { EntryView, OrderView, ProductView, RequirementView } from '../contract/views.js';
import type { EntryResult, Refusal } from './rules/commands.js';
import { detailsOf, remaining, saleState } from './rules/model.js';
import type { Instant, Order, Product, Requirement, SaleEvent, Units } from './rules/model.js';
import { isListClosed, seedHash, waitingCount } from './rules/waiting-list.js';
import type { Position, ProductMeta } from './store/store.js';

const iso = (instant: Instant): string => new Date(instant).toISOString();
const isoOrNull = (instant: Instant | null): string | null => (instant === null ? null : iso(instant));

export function orderView(productId: string, order: Order): OrderView {
  const view = {
    id: order.id,
    productId,
    buyerId: order.buyerId,
    quantity: order.quantity,
    status: order.status,
    createdAt: iso(order.createdAt),
    expiresAt: isoOrNull(order.expiresAt),
    reference: order.reference ?? undefined,
  };
  return detailsOf(order) ? Object.assign(view, orderDetailsView(order)) : view;
}

function orderDetailsView(order: Order): Partial<OrderView> {
  const { items, amount, currency, confirmedAt, metadata, entryNumber } = order;
  const refunded = (units: Units): number =>
    order.status === 'refunded' ? units.quantity : (units.refundedQuantity ?? 0);
  const view: Partial<OrderView> = {
    items: items?.map((item) => ({
      variantId: item.variantId,
      quantity: item.quantity,
      price: item.price,
      refundedQuantity: refunded(item) || undefined,
    })),
    amount,
    currency,
    confirmedAt: confirmedAt !== undefined ? iso(confirmedAt) : amount === undefined ? undefined : null,
    refundedQuantity: (items ?? amount ?? order.refundedQuantity) === undefined ? undefined : refunded(order),
    metadata,
    fromEntry: entryNumber === undefined ? undefined : true,
  };
  if (amount !== undefined) {
    view.refundedAmount =
      items?.reduce((sum, item) => sum + item.price! * refunded(item), 0) ??
      (amount / order.quantity) * refunded(order);
  }
  return view;
}

export function entryView(
  productId: string,
  { entry, position, order }: Pick<EntryResult, 'entry' | 'position' | 'order'>,
  closed: boolean,
): EntryView {
  const { buyerId, variantId, quantity, orderNumber, enteredAt } = entry;
  const status = orderNumber !== null ? 'won' : closed ? 'lost' : 'waiting';
  return {
    buyerId,
    variantId,
    quantity,
    status,
    position,
    order: order ? orderView(productId, order) : null,
    enteredAt: iso(enteredAt),
  };
}

export function productView(id: string, { product, now }: { product: Product; now: Instant }): ProductView {
  const {
    total,
    available,
    held,
    sold,
    perBuyerLimit,
    holdSeconds,
    variants,
    price,
    currency,
    metadata,
    requires,
    waitingList,
  } = product;
  const view: ProductView = {
    id,
    state: saleState(product, now),
    total,
    available,
    held,
    sold,
    perBuyerLimit,
    holdSeconds,
    startsAt: isoOrNull(product.startsAt),
    endsAt: isoOrNull(product.endsAt),
    serverTime: iso(now),
  };
  if (variants) {
    view.variants = variants.map((variant) => {
      const { id, total, available, held, sold } = variant;
      return {
        id,
        total,
        available,
        held,
        sold,
        remaining: remaining(product, variant),
        price: variant.price ?? price ?? null,
      };
    });
    view.capped = product.definition.capped;
  }
  if (typeof price === 'number') view.price = price;
  if (currency) view.currency = currency;
  if (metadata) view.metadata = metadata;
  if (requires) view.requires = requirementView(requires);
  if (waitingList) view.waiting = isListClosed(product, now) ? 0 : waitingCount(product);
  // The seed is shown only once the draw is committed, since until then its time could still be moved.
  if (waitingList?.draw)
    view.draw = {
      seedHash: seedHash(waitingList.draw.seed),
      seed: waitingList.draw.made ? waitingList.draw.seed : null,
    };
  return view;
}

function requirementView({ claim, value, until }: Requirement): RequirementView {
  return { claim, value, until: isoOrNull(until) };
}

/** What stands in for a damaged product whose counters are lost. */
const LOST = {
  total: 0,
  available: 0,
  held: 0,
  sold: 0,
  perBuyerLimit: null,
  holdSeconds: null,
  startsAt: null,
  endsAt: null,
} as Product;

/** A product in a list, where a damaged one is shown as such. */
export function listedProductView({ productId, product = LOST, now, damaged }: ProductMeta): ProductView {
  const view = productView(productId, { product, now });
  return damaged ? { ...view, state: 'damaged' } : view;
}

/** An event's id is also the cursor that resumes after it. */
export function eventId({ event, commitId }: Position): string {
  return `e${event}-${commitId}`;
}

export function positionOf(id: string): Position | undefined {
  const [, event, commitId] = /^e(\d{1,15})-(\w+)$/.exec(id) ?? [];
  return commitId === undefined ? undefined : { event: Number(event), commitId };
}

export function eventView(productId: string, position: Position, at: Instant, event: SaleEvent): EventView {
  const view = { id: eventId(position), type: event.type, at: iso(at), productId };
  if ('order' in event) return { ...view, type: event.type, order: orderView(productId, event.order) };
  if ('entry' in event) {
    const { buyerId, variantId, quantity } = event.entry;
    return { ...view, type: event.type, entry: { buyerId, variantId, quantity } };
  }
  const changes: Record<string, unknown> = { ...event.changes };
  for (const name of ['startsAt', 'endsAt']) {
    if (typeof changes[name] === 'number') changes[name] = iso(changes[name]);
  }
  if (changes.requires) changes.requires = requirementView(changes.requires as Requirement);
  return { ...view, changes } as EventView;
}

export function errorOf(productId: string, { code, detail, facts, order, cause }: Refusal): SeckillError {
  const allFacts = order ? { order: orderView(productId, order) } : facts;
  return new SeckillError(code, detail, allFacts, cause === undefined ? undefined : { cause });
}
