// When a hold that has reached its deadline expires, and when it is kept for longer.
import type { Announce, Command } from './commands.js';
import type { Draft } from './draft.js';
import { hasLapsed, unitsOf } from './model.js';
import type { Instant, Order, OrderItem, Product, UnitsById } from './model.js';
import { DONE, NOTHING_TO_DO, type Result } from './results.js';

/** A receiver that never comes back must not keep the stock from everybody. */
const MAX_UNTOLD_MS = 24 * 3600_000;
const MAX_POSTPONEMENT_S = 64;

export function expireLapsedHolds(draft: Draft, product: Product, commands: readonly Command[]): void {
  const lapsed = [...draft.state.orders.values()].filter(
    (order): order is Order => order !== 'unreadable' && hasLapsed(order, draft.now),
  );
  if (lapsed.length === 0) return;
  // After a restore or an outage, the update that is to save the holds must not be what expires them.
  const asked = commands.map((command) => (command.type === 'update' && command.terms.holdsUntil) || 0);
  const holdsUntil = Math.max(product.holdsUntil ?? 0, ...asked);
  let postponed = 0;
  for (const order of lapsed.sort((a, b) => a.number - b.number)) {
    if (!isCounted(draft, product, order)) continue;
    const { postponedFrom = order.expiresAt! } = order;
    const keptUntil = Math.max(holdsUntil, isUntold(draft, order) ? postponedFrom + MAX_UNTOLD_MS : 0);
    if (keptUntil > draft.now) {
      const expiresAt = Math.min(keptUntil, nextLook(postponedFrom, draft.now));
      draft.orders.set(order.number, { ...order, expiresAt, postponedFrom });
      postponed++;
    } else {
      draft.record({ ...order, status: 'expired' });
    }
  }
  if (postponed > 0) draft.emit({ type: 'product.holds_postponed', changes: { count: postponed } });
}

/** Gives each winner the whole of `holdSeconds` from now, when the shop has been told. */
export function announce(draft: Draft, { holdSeconds = 0 }: Product, { orderNumbers }: Announce): Result {
  const expiresAt = draft.now + holdSeconds * 1000;
  let result = NOTHING_TO_DO;
  for (const number of orderNumbers) {
    const order = draft.state.orders.get(number) === 'unreadable' ? undefined : draft.order(number);
    if (order?.status !== 'held' || (order.postponedFrom ?? order.expiresAt!) >= expiresAt) continue;
    draft.record({ ...order, expiresAt: Math.max(expiresAt, order.expiresAt!) }, 'order.extended');
    result = DONE;
  }
  return result;
}

function isUntold({ state }: Draft, { entryNumber, events }: Order): boolean {
  return entryNumber !== undefined && (events?.[0] ?? 0) > (state.delivered ?? Infinity);
}

/** The steps double and fall on round times, so that a long wait takes few commits however many holds there are. */
function nextLook(deadline: Instant, now: Instant): Instant {
  const overdueSeconds = Math.max(1, (now - deadline) / 1000);
  const stepMs = 1000 * Math.min(MAX_POSTPONEMENT_S, 2 ** Math.ceil(Math.log2(overdueSeconds)));
  return (Math.floor(now / stepMs) + 1) * stepMs;
}

/** A corrupt hold is left for the audit to name, since expiring it would fail everybody's batch. */
export function isCounted(draft: Draft, product: Product, { quantity, items, buyerId }: Order): boolean {
  const buyer = buyerId === null ? undefined : draft.buyer(buyerId);
  if (!(quantity <= product.held && quantity <= (buyer?.units ?? Infinity))) return false;
  if (!Array.isArray(items)) return !items && product.variantCount === undefined;
  // Until the backfill is done, a buyer's totals by variant and group may lack this order.
  const has = (totals: UnitsById | undefined, id: string | undefined, units: number): boolean =>
    !buyer || !!product.backfill || id === undefined || units <= unitsOf(totals, id);
  const isHeld = ({ variantId, quantity }: OrderItem): boolean => {
    const { held = 0, group } = draft.variant(variantId) ?? {};
    return (
      quantity <= held && has(buyer?.variants, variantId, quantity) && has(buyer?.groups, group, quantity)
    );
  };
  return items.every(isHeld) && items.reduce((sum, item) => sum + item.quantity, 0) === quantity;
}
