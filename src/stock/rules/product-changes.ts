import { DEFERRED, DONE, refuse, scopedKey } from './commands.js';
import type { Create, Erase, Restock, Result, Update } from './commands.js';
import type { Draft } from './draft.js';
import { MAX_UNITS, type Product, type Terms } from './model.js';

const EMPTY_WINDOW = refuse('invalid_request', 'endsAt must be after startsAt.');

export function create(draft: Draft, { definition }: Create): Result {
  if (hasEmptyWindow(definition)) return EMPTY_WINDOW;
  if (draft.product) {
    if (isEmpty(differences(draft.product.definition, definition))) return show(draft, draft.product, true);
    return refuse(
      'product_exists',
      'The product exists with other terms. Use PATCH or restock to change it.',
    );
  }
  const { stock, ...terms } = definition;
  const counters = { total: stock, available: stock, held: 0, sold: 0 };
  draft.product = { ...terms, paused: false, ...counters, orderCount: 0, definition };
  draft.events.push({ type: 'product.created', changes: definition });
  return show(draft, draft.product, false);
}

export function update(draft: Draft, product: Product, { settings }: Update): Result {
  const changes = differences(product, settings);
  if (isEmpty(changes)) return show(draft, product, true);
  if (hasEmptyWindow({ ...product, ...changes })) return EMPTY_WINDOW;
  Object.assign(product, changes);
  draft.events.push({ type: 'product.updated', changes });
  return show(draft, product, false);
}

export function restock(draft: Draft, product: Product, command: Restock): Result {
  const { delta } = command;
  const key = scopedKey(command);
  const earlier = draft.remembered(key);
  if (earlier === delta) return show(draft, product, true);
  if (earlier !== undefined) {
    return refuse('idempotency_key_reused', `This key was used with a delta of ${earlier}.`);
  }
  if (product.available + delta < 0) {
    if (draft.state.moreLapsed) return DEFERRED;
    return refuse('insufficient_stock', `Only ${product.available} available.`, {
      remaining: product.available,
    });
  }
  if (product.total + delta > MAX_UNITS) {
    return refuse('invalid_request', `delta would take the total past ${MAX_UNITS}.`);
  }
  product.total += delta;
  product.available += delta;
  draft.remember(key, delta);
  draft.events.push({ type: 'product.restocked', changes: { delta, total: product.total } });
  return show(draft, product, false);
}

export function erase(draft: Draft, { force }: Erase): Result {
  if (!force && draft.product?.orderCount !== 0) {
    return refuse('product_in_use', 'The product has orders. Add ?force=true to erase them with it.');
  }
  draft.erased = true;
  return DONE;
}

function show(draft: Draft, product: Product, repeated: boolean): Result {
  return { kind: 'product', product: { ...product }, now: draft.now, repeated };
}

function hasEmptyWindow({ startsAt, endsAt }: Terms): boolean {
  return startsAt !== null && endsAt !== null && endsAt <= startsAt;
}

function differences<T extends object>(current: NoInfer<T>, wanted: T): Partial<T> {
  const differs = ([name, value]: [string, unknown]): boolean =>
    value !== undefined && value !== current[name as keyof T];
  return Object.fromEntries(Object.entries(wanted).filter(differs)) as Partial<T>;
}

function isEmpty(changes: object): boolean {
  return Object.keys(changes).length === 0;
}
