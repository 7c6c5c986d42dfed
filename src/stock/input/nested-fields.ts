// The kinds of field whose value is an object or a list.
import type { Type } from '@nestjs/common';
import { invalidRequest, SeckillError } from '../../contract/errors.js';
import { Field, ID_SCHEMA, schemaOf, type Presence, isStorableText } from './fields.js';
import { readDto, readId } from './read-dto.js';
import { listOf, TEXT } from './schema.js';

const MAX_METADATA_BYTES = 1024;

export function IsObjectOf(name: string, dto: Type<object>, presence: Presence): PropertyDecorator {
  return Field(presence, {
    read: (raw) => (isObject(raw) ? readPart(name, dto, raw) : raw),
    isValid: isObject,
    rule: () => 'must be an object, which only a JSON body can carry',
    schema: schemaOf(dto),
  });
}

export function IsAnyObject(presence: Presence): PropertyDecorator {
  return Field(presence, {
    isValid: isObject,
    rule: () => 'must be an object, which only a JSON body can carry',
    schema: { type: 'object', additionalProperties: true },
  });
}

export function IsListOf(
  name: string,
  dto: Type<object>,
  [minItems, maxItems]: [number, number],
  presence: Presence,
  isLeftOut?: (item: unknown) => boolean,
): PropertyDecorator {
  const fits = (value: unknown): boolean =>
    Array.isArray(value) && value.length >= minItems && value.length <= maxItems;
  const read = (raw: unknown): unknown => {
    if (!Array.isArray(raw)) return raw;
    const kept = [...raw.entries()].filter(([, item]) => !isLeftOut?.(item));
    return fits(kept) ? kept.map(([i, item]) => readPart(`${name}[${i}]`, dto, item)) : kept;
  };
  return Field(presence, {
    isList: true,
    read,
    isValid: fits,
    rule: () =>
      `must be a list of ${minItems} to ${maxItems} objects${isLeftOut ? ' with a quantity' : ''}, in a JSON body`,
    schema: { ...listOf(schemaOf(dto)), minItems, maxItems },
  });
}

/** A list, or a field that is repeated in a query string or a form. */
export function IsIds(name: string, maxItems: number, presence: Presence = {}): PropertyDecorator {
  return Field(presence, {
    isList: true,
    read: (raw) => (raw === null ? raw : [raw].flat().map((id) => readId(`Each of ${name}`, id))),
    isValid: (value) => Array.isArray(value) && value.length <= maxItems,
    rule: () => `must be at most ${maxItems} ids`,
    schema: { ...listOf(ID_SCHEMA), maxItems },
  });
}

export function IsMetadata(presence: Presence): PropertyDecorator {
  return Field(presence, {
    read: (raw) => (isObject(raw) ? { ...raw } : raw),
    isValid: (value) =>
      isObject(value) &&
      Object.entries(value).flat().every(isStorableText) &&
      Buffer.byteLength(JSON.stringify(value)) <= MAX_METADATA_BYTES,
    rule: () => `must be an object whose values are text, of at most ${MAX_METADATA_BYTES} bytes as JSON`,
    schema: {
      type: 'object',
      additionalProperties: TEXT,
      description: `At most ${MAX_METADATA_BYTES} bytes as JSON.`,
    },
  });
}

function readPart(name: string, dto: Type<object>, fields: unknown): object {
  if (!isObject(fields)) throw invalidRequest(`${name} must be an object.`);
  try {
    return readDto(dto, fields);
  } catch (error) {
    throw error instanceof SeckillError ? invalidRequest(`In ${name}, ${error.message}`) : error;
  }
}

function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
