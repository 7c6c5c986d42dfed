// Tells a repeated request from a different one, and what a caller saw from what is there now.
import { hash } from 'node:crypto';
import type { Line } from './commands.js';
import { refuse, type Refusal } from './results.js';

type Fields = Record<string, unknown>;

/** These name the thing or the answer, so a caller may pass a whole view as `expect`. */
const NOT_COMPARED = ['id', 'productId', 'serverTime', 'replayed'];
const TIME = /^\d{4}-\d\d-\d\dT/;

/** A number by which a key remembers a request. It is larger than any delta or order number. */
export function requestDigest(...fields: unknown[]): number {
  return parseInt(`1${hash('sha256', JSON.stringify(fields)).slice(0, 12)}`, 16);
}

export function definitionDigest(definition: object): string {
  return hash('sha256', canonical(definition), 'base64url').slice(0, 22);
}

/** The same for any order of the lines. */
export function basketText(lines: readonly Line[]): string {
  return lines
    .map(({ variantId, quantity }) => `${variantId}\n${quantity}`)
    .sort()
    .join('\n');
}

/** The fields that `wanted` sets to something else. */
export function differences<T extends object>(current: object, wanted: T): Partial<T> {
  const differs = ([name, value]: [string, unknown]): boolean =>
    value !== undefined && !isSame(value, (current as Fields)[name]);
  return Object.fromEntries(Object.entries(wanted).filter(differs)) as Partial<T>;
}

/** Refuses unless the view has each field as the caller expects it. */
export function changedMeanwhile(view: object, expected: object): Refusal | undefined {
  const name = firstChanged(view as Fields, expected as Fields);
  if (name === undefined) return undefined;
  return refuse(
    'changed_meanwhile',
    `${name} is no longer as expected, so nothing was changed. Read it again.`,
  );
}

function firstChanged(view: Fields, expected: Fields): string | undefined {
  for (const [name, value] of Object.entries(expected)) {
    if (NOT_COMPARED.includes(name) || value === undefined) continue;
    if (!isListOfObjects(value)) {
      if (isSame(asInstant(value), asInstant(view[name]))) continue;
      return JSON.stringify(name.slice(0, 64));
    }
    const idOf = (item: Fields): unknown => item.id ?? item.variantId;
    const actual = new Map(isListOfObjects(view[name]) ? view[name].map((item) => [idOf(item), item]) : []);
    for (const item of value) {
      const changed = firstChanged(actual.get(idOf(item)) ?? {}, item);
      if (changed) return `${changed} of ${JSON.stringify(idOf(item))}`;
    }
  }
  return undefined;
}

function isListOfObjects(value: unknown): value is Fields[] {
  return Array.isArray(value) && value.length > 0 && value.every((item) => item && typeof item === 'object');
}

function asInstant(value: unknown): unknown {
  return typeof value === 'string' && TIME.test(value) ? Date.parse(value) : value;
}

function isSame(a: unknown, b: unknown): boolean {
  return a === b || canonical(a) === canonical(b);
}

/** JSON in which the order of fields does not matter, and an absent field, null and false are the same. */
function canonical(root: unknown): string {
  const isSet = (value: unknown): boolean => (value ?? false) !== false;
  return JSON.stringify(isSet(root) ? root : null, (_, value: unknown) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return value;
    const fields = Object.entries(value).filter(([, field]) => isSet(field));
    return Object.fromEntries(fields.sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}
