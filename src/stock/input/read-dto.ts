import type { Type } from '@nestjs/common';
import { validateSync } from 'class-validator';
import { invalidRequest, type SeckillError } from '../../contract/errors.js';
import { asId, ID_RULE, isStorableText, kindsOf } from './fields.js';

export const MAX_KEY_LENGTH = 255;

/** What a form or a client sends for a field that was not filled in. */
export function isEmpty(raw: unknown): boolean {
  return raw === null || raw === '';
}

/**
 * An unknown field is refused, since a misspelt limit would otherwise mean no limit. An empty value is an
 * absent one, except for a null where that has a meaning of its own.
 */
export function readDto<Dto extends object>(type: Type<Dto>, fields: unknown): Dto {
  if (typeof fields !== 'object' || fields === null) throw invalidRequest('The fields must be an object.');
  const kinds = kindsOf(type)!;
  const dto = new type();
  for (const [name, raw] of Object.entries(fields)) {
    const kind = kinds.get(name);
    // A DTO that was read before has each absent field as undefined.
    if (raw === undefined && (!kind?.narrows || fields instanceof type)) continue;
    if (!kind) throw unknownField(type, name);
    if (kind.narrows && isEmpty(raw ?? null))
      throw invalidRequest(`${name} is empty. Give one, or leave the field out to mean any.`);
    if (Array.isArray(raw) && !kind.isList) throw invalidRequest(`${name} must be one value, given once.`);
    if (isEmpty(raw) && !kind.neverEmpty && !(raw === null && kind.nullable)) continue;
    (dto as Record<string, unknown>)[name] = kind.read(raw);
  }
  const errors = validateSync(dto);
  if (errors.length === 0) return dto;
  throw invalidRequest(errors.map((error) => `${error.property} ${error.constraints?.field}.`).join(' '));
}

export function readId(name: string, value: unknown): string {
  const id = asId(value);
  if (id === undefined) throw invalidRequest(`${name} ${ID_RULE}.`);
  return id;
}

/** An id that is about to be given to something with a URL. Clients drop `.` and `..` from a path, even if escaped. */
export function readNewId(name: string, value: unknown): string {
  if (value === '.' || value === '..')
    throw invalidRequest(`${name} cannot be "${value}", because no URL could then address it.`);
  return readId(name, value);
}

export function readIdempotencyKey(name: string, key: unknown): string | undefined {
  if (key === undefined) return undefined;
  if (typeof key !== 'string' || key.length === 0 || key.length > MAX_KEY_LENGTH)
    throw invalidRequest(`${name} must be 1 to ${MAX_KEY_LENGTH} characters.`);
  if (!isStorableText(key)) throw invalidRequest(`${name} must have no NUL and no half of a surrogate pair.`);
  return key;
}

function unknownField(type: Type<object>, name: string): SeckillError {
  const known = [...kindsOf(type)!.keys()].join(', ');
  return invalidRequest(
    `${JSON.stringify(name.slice(0, 64))} is not a field here. The fields are: ${known}.`,
  );
}
