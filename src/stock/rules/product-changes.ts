import { DEFERRED, DONE, NO_VARIANTS, refuse, requestDigest, scopedKey, unknownVariant } from './commands.js';
import type { Create, Erase, Refusal, Restock, Result, SetVariant, Update } from './commands.js';
import { copyProduct, reconsiderEntries, type Draft } from './draft.js';
import { MAX_ENTRY_QUANTITY, MAX_UNITS, MAX_VARIANTS, type Counters, type Product } from './model.js';
import { advanceList } from './serving.js';
import { listGoesFirst, seedHash, waitingCount } from './waiting-list.js';

const invalid = (detail: string): Refusal => refuse('invalid_request', detail);

export function create(draft: Draft, command: Create): Result {
  const { definition, seed } = command;
  const product = newProduct(command);
  const fault = faultOf(product);
  if (fault) return fault;
  if (draft.product) {
    const stored = draft.product.definition;
    if (isEmpty(differences(stored, definition)) && isEmpty(differences(definition, stored)))
      return show(draft, draft.product, true);
    return refuse(
      'product_exists',
      'The product exists with other terms. Use PATCH or restock to change it.',
    );
  }
  draft.product = product;
  draft.events.push({
    type: 'product.created',
    changes: definition.draw ? { ...definition, seedHash: seedHash(seed!) } : definition,
  });
  advanceList(draft, product);
  return show(draft, product, false);
}

/** Why `create` would refuse this command, whatever is stored. */
export function faultOfCreate(command: Create): Refusal | undefined {
  return faultOf(newProduct(command));
}

export function update(draft: Draft, product: Product, { settings }: Update): Result {
  const changes = differences(product, settings);
  if (isEmpty(changes)) return show(draft, product, true);
  const fault = faultOf({ ...product, ...changes });
  if (fault) return fault;
  Object.assign(product, changes);
  draft.events.push({ type: 'product.updated', changes });
  if ('perBuyerLimit' in changes) reconsiderEntries(product);
  advanceList(draft, product);
  return show(draft, product, false);
}

export function restock(draft: Draft, product: Product, command: Restock): Result {
  const { delta, variantId } = command;
  const key = scopedKey(command);
  const request = variantId === undefined ? delta : requestDigest(variantId, delta);
  const earlier = draft.remembered(key);
  if (earlier === request) return show(draft, product, true);
  if (earlier !== undefined) {
    const used =
      Math.abs(earlier) > MAX_UNITS || variantId !== undefined
        ? 'another variant or delta'
        : `a delta of ${earlier}`;
    return refuse('idempotency_key_reused', `This key was used with ${used}.`);
  }

  const changed = restockedCounters(draft, product, variantId);
  if (!Array.isArray(changed)) return changed;
  const { available } = changed[0]!;
  if (available + delta < 0) {
    if (draft.state.moreLapsed) return DEFERRED;
    return refuse('insufficient_stock', `Only ${available} available.`, {
      remaining: available,
      ...(variantId !== undefined && { variantId }),
    });
  }
  if (changed.some(({ total }) => total + delta > MAX_UNITS))
    return invalid(`delta would take the total past ${MAX_UNITS}.`);
  if (delta < 0 && listGoesFirst(product, draft.now)) return DEFERRED;
  for (const counters of changed) {
    counters.total += delta;
    counters.available += delta;
  }
  reconsiderEntries(product);
  draft.remember(key, request);
  draft.events.push({
    type: 'product.restocked',
    changes: { delta, total: product.total, ...(variantId !== undefined && { variantId }) },
  });
  return show(draft, product, false);
}

export function setVariant(draft: Draft, product: Product, { variantId: id, price }: SetVariant): Result {
  if (!product.variants)
    return invalid('The product was made without variants, so its units belong to none. Make a new product.');
  const existing = draft.variant(id);
  if (existing && (price === undefined || price === existing.price)) return show(draft, product, true);
  const variant = { id, ...countersOf(0), ...existing, price: price ?? null };
  const fault = faultOf({
    ...product,
    variants: [...product.variants.filter((one) => one !== existing), variant],
  });
  if (fault) return fault;
  if (existing) existing.price = variant.price;
  else product.variants.push(variant);
  draft.events.push({ type: 'product.updated', changes: { variant: { id, price: variant.price } } });
  return show(draft, product, false);
}

export function erase(draft: Draft, { force }: Erase): Result {
  if (!force && draft.product?.orderCount !== 0)
    return refuse('product_in_use', 'The product has orders. Add ?force=true to erase them with it.');
  if (!force && waitingCount(draft.product!) > 0)
    return refuse('product_in_use', 'The product has entries. Add ?force=true to erase them with it.');
  draft.erased = true;
  return DONE;
}

function newProduct({ definition, seed }: Create): Product {
  const { stock, variants, draw, waitingList, ...terms } = definition;
  // Whether the stock is a cap never changes, so only the definition says it.
  delete terms.capped;
  const product: Product = { ...terms, paused: false, ...countersOf(stock), orderCount: 0, definition };
  if (variants)
    product.variants = variants.map(({ id, stock, price }) => ({ id, ...countersOf(stock), price }));
  if (draw || waitingList) {
    product.waitingList = { closed: false, entryCount: 0, groups: [], passedTo: '' };
    if (draw) product.waitingList.draw = { seed: seed!, made: false };
  }
  return product;
}

function countersOf(stock: number): Counters {
  return { total: stock, available: stock, held: 0, sold: 0 };
}

/** The counters that a restock changes. Those of the named variant come first. */
function restockedCounters(
  draft: Draft,
  product: Product,
  variantId: string | undefined,
): Counters[] | Refusal {
  const { capped } = product.definition;
  if (variantId === undefined) {
    return product.variants && !capped
      ? invalid('variantId is required, because this product has variants and no cap.')
      : [product];
  }
  if (!product.variants) return NO_VARIANTS;
  const variant = draft.variant(variantId);
  if (!variant) return unknownVariant(variantId);
  return capped ? [variant] : [variant, product];
}

/** Why a product cannot have these terms together. */
function faultOf({
  startsAt,
  endsAt,
  total,
  price = null,
  currency,
  variants = [],
  waitingList,
}: Product): Refusal | undefined {
  if (startsAt !== null && endsAt !== null && endsAt <= startsAt)
    return invalid('endsAt must be after startsAt.');
  if (startsAt === null && waitingList?.draw?.made === false)
    return invalid('A draw needs startsAt, the time at which it is made.');
  if (variants.length > MAX_VARIANTS) return invalid(`A product can have at most ${MAX_VARIANTS} variants.`);
  if (variants.length > 0 && total > MAX_UNITS)
    return invalid(`The variants' stock must add up to at most ${MAX_UNITS}.`);

  const prices = [price, ...variants.map((variant) => variant.price)].filter((one) => one !== null);
  if (prices.length === 0) return undefined;
  if (!currency) return invalid('currency is required with a price.');
  const unpriced = price === null && variants.find((variant) => variant.price === null);
  if (unpriced)
    return invalid(
      `Variant ${JSON.stringify(unpriced.id)} has no price. Give it one, or give the product one.`,
    );
  // A winner's order cannot be refused, so its amount must be exact for any entry.
  const highest = Math.floor(Number.MAX_SAFE_INTEGER / MAX_ENTRY_QUANTITY);
  return waitingList && Math.max(...prices) > highest
    ? invalid(`With a waiting list, price must be at most ${highest}.`)
    : undefined;
}

function show(draft: Draft, product: Product, repeated: boolean): Result {
  return { kind: 'product', product: copyProduct(product), now: draft.now, repeated };
}

/** The fields that `wanted` sets to something else. An absent field and a null one are the same. */
function differences<T extends object>(current: NoInfer<T>, wanted: T): Partial<T> {
  const differs = ([name, value]: [string, unknown]): boolean =>
    value !== undefined && !isSame(value, current[name as keyof T] ?? null);
  return Object.fromEntries(Object.entries(wanted).filter(differs)) as Partial<T>;
}

function isSame(a: unknown, b: unknown): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return a === b;
  return (
    Object.keys(a).length === Object.keys(b).length &&
    Object.entries(a).every(([name, value]) => isSame(value, b[name as keyof object]))
  );
}

function isEmpty(changes: object): boolean {
  return Object.keys(changes).length === 0;
}
