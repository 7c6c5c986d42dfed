// The shop's changes to the number of units: by a delta, or to a warehouse's totals.
import { MAX_UNITS } from '../../contract/terms.js';
import { scopedKey, type Restock, type SetStock } from './commands.js';
import { requestDigest } from './compare.js';
import type { Draft } from './draft.js';
import type { Counters, Product } from './model.js';
import { show } from './product-changes.js';
import { DEFERRED, invalid, NO_VARIANTS, refuse, unknownVariant } from './results.js';
import type { Refusal, Result } from './results.js';
import { basketOf } from './serving.js';
import { listGoesFirst } from './waiting-list.js';

const NO_KEY = invalid(
  "A restock needs an Idempotency-Key of the caller's own, such as the delivery's number, so that a repeat adds " +
    'nothing. To set a total instead, use PUT /products/:id/stock.',
);

export function restock(draft: Draft, product: Product, command: Restock): Result {
  const { delta, variantId = null } = command;
  const key = scopedKey(command);
  if (key === undefined) return NO_KEY;
  const request = variantId === null ? delta : requestDigest(variantId, delta);
  const earlier = draft.remembered(key);
  if (earlier === request) return show(draft, true);
  if (earlier !== undefined) {
    const used =
      Math.abs(earlier) > MAX_UNITS || variantId !== null
        ? 'another variant or delta'
        : `a delta of ${earlier}`;
    return refuse('idempotency_key_reused', `This key was used with ${used}.`);
  }

  const counters = countersOf(draft, product, variantId, 'variantId');
  if ('code' in counters) return counters;
  const variant = variantId === null ? undefined : { variantId };
  const { available } = counters;
  if (available + delta < 0) {
    if (draft.state.moreLapsed) return DEFERRED;
    return refuse('insufficient_stock', `Only ${available} available.`, { remaining: available, ...variant });
  }
  if ((product.capped ? counters : product).total + delta > MAX_UNITS)
    return invalid(`delta would take the total past ${MAX_UNITS}.`);
  if (delta < 0 && listGoesFirst(draft, product, basketOf({ variantId, quantity: -delta }))) return DEFERRED;
  draft.changeCounters(variantId, (changed) => {
    changed.total += delta;
    changed.available += delta;
  });
  draft.remember(key, request);
  draft.emit({ type: 'product.restocked', changes: { delta, total: product.total, ...variant } });
  return show(draft, false);
}

/** It does not wait for the list, since no entry may win a unit that the warehouse no longer has. */
export function setStock(
  draft: Draft,
  product: Product,
  { total, variants = [], sequence }: SetStock,
): Result {
  const wanted = [...(total === undefined ? [] : [{ id: null, total }]), ...variants];
  const fresh: { id: string | null; total: number; differs: boolean }[] = [];
  let sum = product.total;
  for (const { id, total } of wanted) {
    const counters = countersOf(draft, product, id, 'variants');
    if ('code' in counters) return counters;
    const { lastCount, held, sold, shortfall = 0 } = counters;
    if (lastCount && sequence === lastCount.sequence && total !== lastCount.total) {
      const detail = `Sequence ${sequence} has already set the total to ${lastCount.total}. Give each count a higher one.`;
      return refuse('changed_meanwhile', detail, id === null ? undefined : { variantId: id });
    }
    if (lastCount && sequence !== undefined && sequence <= lastCount.sequence) continue;
    const differs = total !== counters.total - shortfall;
    if (differs || sequence !== undefined) fresh.push({ id, total, differs });
    sum += Math.max(total, held + sold) - counters.total;
  }
  if (fresh.length === 0) return show(draft, true);
  if (!product.capped && sum > MAX_UNITS) return invalid(`The totals must add up to at most ${MAX_UNITS}.`);

  for (const { id, total } of fresh) {
    draft.changeCounters(id, (counters) => {
      const taken = counters.held + counters.sold;
      counters.total = Math.max(total, taken);
      counters.available = counters.total - taken;
      counters.shortfall = counters.total - total || undefined;
      if (sequence !== undefined) counters.lastCount = { sequence, total };
    });
  }
  const changed = fresh.flatMap(({ id, total, differs }) => (differs && id !== null ? { id, total } : []));
  const changes = {
    total: fresh.find(({ id, differs }) => differs && id === null)?.total,
    variants: changed.length > 0 ? changed : undefined,
    sequence,
  };
  draft.emit({ type: 'product.stock_set', changes });
  return show(draft, false);
}

/** Those of the variant or, with null, the product's own. `field` is how the command would name a variant. */
function countersOf(
  draft: Draft,
  product: Product,
  variantId: string | null,
  field: string,
): Counters | Refusal {
  const hasVariants = product.variantCount !== undefined;
  if (variantId !== null)
    return hasVariants ? (draft.variant(variantId) ?? unknownVariant(variantId)) : NO_VARIANTS;
  return hasVariants && !product.capped
    ? invalid(`${field} is required, because this product has variants and no cap.`)
    : product;
}
