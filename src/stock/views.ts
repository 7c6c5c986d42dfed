// What the model looks like to a caller.
import { SeckillError } from '../contract/errors.js';
import type { EventView } from '../contract/events.js';
import { currencyDigits } from '../contract/money.js';
import { mapTerms, type Metadata, type TermValues } from '../contract/terms.js';
import { ALWAYS_SHOWN } from '../contract/views.js';
import type { CountersView, EntryView, OrderView, ProductView, VariantView } from '../contract/views.js';
import { hasDetails, levelsOf, priceOf, refundedAmountOf, refundedUnits, remaining } from './rules/model.js';
import { saleState, startOf } from './rules/model.js';
import type {
  Counters,
  Group,
  Instant,
  Order,
  Product,
  SaleEvent,
  Variant,
  WholeProduct,
} from './rules/model.js';
import type { EntryResult, Refusal } from './rules/results.js';
import { isListClosed, seedHash, waitingCount } from './rules/waiting-list.js';
import { eventId, type Position, type ProductMeta } from './store/store.js';

export const iso = (instant: Instant): string => new Date(instant).toISOString();

export function orderView(productId: string, order: Order): OrderView {
  const view: OrderView = {
    id: order.id,
    productId,
    buyerId: order.buyerId,
    quantity: order.quantity,
    status: order.status,
    createdAt: iso(order.createdAt),
    expiresAt: order.expiresAt === null ? null : iso(order.expiresAt),
    reference: order.reference ?? undefined,
  };
  if (order.refundedAt !== undefined) view.refundedAt = iso(order.refundedAt);
  return hasDetails(order) ? Object.assign(view, orderDetailsView(order)) : view;
}

function orderDetailsView(order: Order): Partial<OrderView> {
  const { status, items, amount, currency, confirmedAt, writtenOffQuantity, metadata, override } = order;
  const view: Partial<OrderView> = {
    items: items?.map((item) => ({
      variantId: item.variantId,
      quantity: item.quantity,
      price: item.price,
      refundedQuantity: refundedUnits(order, item) || undefined,
    })),
    amount,
    currency,
    confirmedAt: confirmedAt !== undefined ? iso(confirmedAt) : amount === undefined ? undefined : null,
    refundedQuantity:
      (items ?? amount ?? order.refundedQuantity) === undefined ? undefined : refundedUnits(order),
    writtenOffQuantity,
    metadata,
    fromEntry: order.entryNumber === undefined ? undefined : true,
    override,
  };
  if (amount !== undefined) {
    view.currencyDecimals = currencyDigits(currency!);
    view.refundedAmount = refundedAmountOf(order);
    view.netAmount = status === 'confirmed' || status === 'refunded' ? amount - view.refundedAmount : 0;
  }
  return view;
}

export function entryView(
  productId: string,
  { entry, position, order }: Pick<EntryResult, 'entry' | 'position' | 'order'>,
  closed: boolean,
): EntryView {
  const { buyerId, variantId, quantity, maxAmount, orderNumber, enteredAt } = entry;
  const status = orderNumber !== null ? 'won' : closed ? 'lost' : 'waiting';
  return {
    buyerId,
    variantId,
    quantity,
    status,
    position,
    // Before the draw there is no position, and the rank is as secret.
    rank: position === null ? undefined : entry.rank,
    maxAmount,
    order: order ? orderView(productId, order) : null,
    enteredAt: iso(enteredAt),
  };
}

/** Given no `variants`, it leaves them out. */
export function productView(
  id: string,
  { product, variants, groups }: Partial<WholeProduct> & { product: Product },
  now: Instant,
): ProductView {
  const { currency, rehearsal, variantCount, waitingList: list } = product;
  const view = {
    id,
    state: saleState([product], remaining(product), now),
    ...countersView(product),
    ...ALWAYS_SHOWN,
    ...mapTerms(product, iso),
    serverTime: iso(now),
  } as ProductView;
  if (currency) view.currencyDecimals = currencyDigits(currency);
  if (rehearsal) view.rehearsal = true;
  if (variantCount !== undefined)
    Object.assign(view, { variantCount, capped: !!product.capped, remaining: remaining(product) });
  if (variantCount !== undefined && variants) {
    const byId = new Map<unknown, Group>(groups?.map((group) => [group.id, group]));
    view.variants = variants.map((variant) => variantView(product, variant, byId.get(variant.group), now));
    if (groups?.length) view.groups = groups.map((group) => ({ id: group.id, ...termsView(group) }));
  }
  if (!list) return view;
  view.waiting = isListClosed(product, now) ? 0 : list.waiting;
  if (isListClosed(product, now)) view.listClosed = true;
  if (list.servedTo) view.servedTo = list.servedTo;
  // The seed is shown only once the draw is committed, since until then its time could still be moved.
  if (list.draw)
    view.draw = { seedHash: seedHash(list.draw.seed), seed: list.draw.made ? list.draw.seed : null };
  return view;
}

function variantView(
  product: Product,
  variant: Variant,
  group: Group | undefined,
  now: Instant,
): VariantView {
  const levels = levelsOf(product, variant, group);
  const state = saleState(levels, remaining(product, variant), now);
  return {
    id: variant.id,
    group: variant.group,
    state,
    ...countersView(variant),
    remaining: remaining(product, variant),
    ...termsView(variant),
    price: priceOf(levels) ?? null,
    ownPrice: variant.price,
    opensAt: state === 'scheduled' ? iso(startOf(levels)) : undefined,
    waiting: product.waitingList && (isListClosed(product, now) ? 0 : waitingCount(variant)),
    servedTo: variant.servedTo,
  };
}

function countersView({ total, available, held, sold, shortfall }: Counters): CountersView {
  return shortfall ? { total, available, held, sold, shortfall } : { total, available, held, sold };
}

function termsView(level: Group): TermValues<string> {
  return mapTerms(level, iso) as TermValues<string>;
}

/** What stands in for a damaged product whose counters are lost. */
const LOST = { total: 0, available: 0, held: 0, sold: 0 } as Product;

/** A product in a list, where a damaged one is shown as such. */
export function listedProductView(meta: ProductMeta, parts?: Omit<WholeProduct, 'product'>): ProductView {
  const view = productView(meta.productId, { ...parts, product: meta.product ?? LOST }, meta.now);
  return meta.damaged ? { ...view, state: 'damaged' } : view;
}

/** The product as anyone may see it: of its metadata, on every level, only the keys in `publicMetadata`. */
export function publicProductView(view: ProductView): ProductView {
  const shown = <Level extends { metadata?: Metadata }>(level: Level): Level => {
    if (!level.metadata) return level;
    const pairs = Object.entries(level.metadata).filter(([key]) => view.publicMetadata?.includes(key));
    return { ...level, metadata: pairs.length > 0 ? Object.fromEntries(pairs) : undefined };
  };
  if (!view.variants) return shown(view);
  return { ...shown(view), variants: view.variants.map(shown), groups: view.groups?.map(shown) };
}

export function eventView(productId: string, position: Position, at: Instant, event: SaleEvent): EventView {
  const { type, actor = null, reason } = event;
  const view = { id: eventId(position), type, at: iso(at), productId, actor, reason };
  if ('order' in event)
    return { ...view, type: event.type, order: orderView(productId, event.order), refund: event.refund };
  if ('entry' in event) {
    const { buyerId, variantId, quantity, maxAmount } = event.entry;
    return { ...view, type: event.type, entry: { buyerId, variantId, quantity, maxAmount } };
  }
  if (event.type !== 'product.created' && event.type !== 'product.updated')
    return { ...view, changes: event.changes } as EventView;
  const withTimes = (changes: object): object => ({ ...changes, ...mapTerms(changes, iso) });
  const isNew = event.type === 'product.created';
  const changes = {
    ...(isNew && ALWAYS_SHOWN),
    ...withTimes(event.changes),
    variants: event.changes.variants?.map((variant) =>
      withTimes(isNew ? { price: null, ...variant } : variant),
    ),
    groups: event.changes.groups?.map(withTimes),
  };
  return { ...view, changes } as EventView;
}

export function errorOf(productId: string, { code, detail, facts, order, cause }: Refusal): SeckillError {
  const allFacts = order ? { order: orderView(productId, order) } : facts;
  return new SeckillError(code, detail, allFacts, cause === undefined ? undefined : { cause });
}
