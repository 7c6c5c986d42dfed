// A product's terms on their three levels, in one form for the sheet and the store, and what lies between the two.
import type { ProductView } from '../../client/index.js';
import { toDecimal } from '../../contract/money.js';
import { TERMS } from '../../contract/terms.js';
import type { Value } from './cells.js';
import { termOf, type Field } from './columns.js';

/** In a sheet's, null is an empty cell, and a field that has no column is absent. */
export type Values = Record<Field, Value | null>;
/** The values of the product and of each group and variant, under the name that a person is shown. */
export type Levels = Map<string, Values>;
/** `fixed` is what a product or a variant is made with, which no update can change. */
export type Difference = { kind: 'new' | 'term' | 'stock' | 'fixed'; text: string };
type Fields = Record<string, unknown> & Partial<Record<'groups' | 'variants', { id: string }[]>>;

export const PRODUCT = 'product';
export const groupKey = (id: unknown): string => `group ${JSON.stringify(id)}`;
export const variantKey = (id: unknown): string => `variant ${JSON.stringify(id)}`;
const isVariant = (key: string): boolean => key.startsWith('variant');
const parentOf = ({ group }: Values): string => (group ? groupKey(group) : PRODUCT);

/** From the `changes` of the events that made a product. */
export function levelsOf(first: Fields, ...more: Fields[]): Levels {
  const stock = first.variants && !first.capped ? null : first.stock;
  const levels = new Map([[PRODUCT, flattened({ ...first, id: null, stock })]]);
  for (const { groups = [], variants = [] } of [first, ...more]) {
    for (const group of groups) levels.set(groupKey(group.id), flattened(group));
    for (const variant of variants) levels.set(variantKey(variant.id), flattened(variant));
  }
  return levels;
}

/** Sales do not change these, since they count `total`. */
export function levelsOfView({ variants, total, draw, waiting, ...terms }: ProductView): Levels {
  const sizes = variants?.map((one) => ({ ...one, stock: one.total, price: one.ownPrice }));
  return levelsOf({
    ...terms,
    variants: sizes,
    stock: total,
    draw: !!draw,
    waitingList: waiting !== undefined,
  });
}

function flattened(fields: Record<string, unknown>): Values {
  const values: Values = {};
  for (const name of ['id', 'stock', 'group', 'draw', 'waitingList', ...Object.keys(TERMS)]) {
    const value = fields[name] ?? null;
    if (typeof value !== 'object' || Array.isArray(value)) values[name] = value as Value;
    else for (const [key, part] of Object.entries(value ?? {})) values[`${name}.${key}`] = part as Value;
  }
  return values;
}

/**
 * The product as it would be with the sheet applied. A price that all sizes share goes on their group or product,
 * where one PATCH changes it. With `whole`, a stored term that has no column is gone.
 */
export function applied(sheet: Levels, stored: Levels, { whole = false, into = false }): Levels {
  const levels: Levels = new Map([...stored].map(([key, values]) => [key, { ...values }]));
  // A stored price means nothing in another currency.
  const { currency = stored.get(PRODUCT)?.currency } = sheet.get(PRODUCT)!;
  if (currency !== stored.get(PRODUCT)?.currency) for (const values of levels.values()) delete values.price;
  const partial = new Set(into ? [PRODUCT] : []);
  for (const [key, values] of stored) if (isVariant(key) && !sheet.has(key)) partial.add(parentOf(values));
  const sizesOf = new Map([...sheet.keys(), ...stored.keys()].map((key) => [key, [] as Values[]]));
  for (const [key, values] of sheet) {
    // An empty cell clears nothing that is shared with variants that the sheet does not have.
    const keeps = (field: Field): boolean => partial.has(key) || (field === 'stock' && !whole);
    const given = Object.entries(values).filter(([field, value]) => value !== null || !keeps(field));
    const merged = { ...(!whole && levels.get(key)), ...Object.fromEntries(given) };
    levels.set(key, merged);
    if (isVariant(key) && 'price' in values) sizesOf.get(parentOf(merged))!.push(merged);
  }
  for (const [key, sizes] of sizesOf) {
    const shared = levels.get(key)!;
    const prices = new Set(sizes.map(({ price }) => price ?? shared.price ?? null));
    if (prices.size > 0 && !partial.has(key) && (shared.price === null || !prices.has(shared.price!)))
      shared.price = prices.size === 1 ? [...prices][0]! : null;
    for (const size of sizes) if (size.price === shared.price) size.price = null;
  }
  return levels;
}

/** A value as it is shown and compared. A flag that is off is none, and a draw includes a waiting list. */
function shown(levels: Levels, values: Values | undefined, field: Field): string {
  const value = values?.[field] ?? null;
  if (value === null || (field === 'waitingList' && values!.draw)) return 'none';
  const currency = levels.get(PRODUCT)!.currency as string;
  if (field === 'price') return `${toDecimal(value as number, currency)} ${currency}`;
  return value === false && !field.includes('.') ? 'none' : JSON.stringify(value);
}

/** Prices are compared by what a buyer pays, whichever level has them. */
export function differences(wanted: Levels, stored: Levels): Difference[] {
  const priced = (levels: Levels, key: string): Values | undefined => {
    const [values, product] = [levels.get(key), levels.get(PRODUCT)];
    const price = values?.price ?? (values && levels.get(parentOf(values))?.price) ?? product?.price ?? null;
    return values && { ...values, price: isVariant(key) || wanted.size === 1 ? price : null };
  };
  return [...wanted.keys()].flatMap((key): Difference[] => {
    const [now, was] = [priced(wanted, key), priced(stored, key)];
    const changed = Object.keys({ ...now, ...was })
      .map((field) => [field, shown(wanted, now, field), shown(stored, was, field)] as const)
      .filter(([field, value, old]) => value !== old && field !== 'id');
    const made = `${key}: ${changed.map(([field, value]) => `${field} ${value}`).join(', ')}`;
    if (!was) return changed.length > 0 ? [{ kind: 'new', text: made }] : [];
    return changed.map(([field, value, old]) => ({
      kind: kindOfChange(field, value, old === 'none' && (stored.size === 1 || field === 'publicMetadata')),
      text: `${key}, ${field}: ${value} in the sheet, ${old} stored${field === 'stock' ? ', which stays' : ''}`,
    }));
  });
}

/** A term only adds to a campaign if it was not set and there is no variant yet, or if it makes metadata public. */
function kindOfChange(field: Field, value: string, onlyAdds: boolean): Difference['kind'] {
  if (field === 'stock') return 'stock';
  if (field === 'group' || field === 'draw' || (field === 'waitingList' && value === 'none')) return 'fixed';
  return onlyAdds ? 'new' : 'term';
}

/** The body of the PUT that makes a product, or of the PATCH that changes the stored one. */
export function requestOf(wanted: Levels, stored: Levels = new Map(), withStock = true): Fields {
  const request: Fields = {};
  for (const [key, values] of wanted) {
    const was = stored.get(key);
    const changes: Fields = {};
    for (const field of Object.keys(values)) {
      if (shown(wanted, values, field) === shown(stored, was, field)) continue;
      if (field === 'stock' && was && !withStock) continue;
      const term = termOf(field);
      const parts = Object.entries(values).filter(
        ([name, value]) => name.startsWith(`${term}.`) && value !== null,
      );
      const whole = Object.fromEntries(parts.map(([name, value]) => [name.slice(term.length + 1), value]));
      changes[term] = parts.length > 0 ? whole : (values[term] ?? (term === 'paused' ? false : null));
    }
    if (key === PRODUCT) Object.assign(request, changes);
    else if (Object.keys(changes).length > 0)
      (request[isVariant(key) ? 'variants' : 'groups'] ??= []).push({ ...changes, id: values.id as string });
  }
  return request;
}
