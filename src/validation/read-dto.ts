import type { Type } from '@nestjs/common';
import { validateSync } from 'class-validator';
import { invalidRequest, type SeckillError } from '../contract/errors.js';
import { asId, ID_RULE, kindsOf } from './fields.js';

export const MAX_KEY_LENGTH = 255;

/** An unknown field is refused, since a misspelt limit would otherwise mean no limit. */
export function readDto<Dto extends object>(type: Type<Dto>, fields: unknown): Dto {
  if (typeof fields !== 'object' || fields === null) throw invalidRequest('The fields must be an object.');
  const kinds = kindsOf(type)!;
  const dto = new type();
  for (const [name, raw] of Object.entries(fields)) {
    if (raw === undefined) continue;
    const kind = kinds.get(name);
    if (!kind) throw unknownField(type, name);
    if (Array.isArray(raw)) throw invalidRequest(`${name} must be one value, given once.`);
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

export function readIdempotencyKey(name: string, key: unknown): string | undefined {
  if (key === undefined || (typeof key === 'string' && key.length > 0 && key.length <= MAX_KEY_LENGTH))
    return key;
  throw invalidRequest(`${name} must be 1 to ${MAX_KEY_LENGTH} characters.`);
}

function unknownField(type: Type<object>, name: string): SeckillError {
  const known = [...kindsOf(type)!.keys()].join(', ');
  return invalidRequest(
    `${JSON.stringify(name.slice(0, 64))} is not a field here. The fields are: ${known}.`,
  );
}
