import type { Type } from '@nestjs/common';
import { isISO4217CurrencyCode, isISO8601, isTimeZone, ValidateBy } from 'class-validator';
import { CLAIM_VALUE, oneOf, TEXT, TIME, type Schema } from './schema.js';

/** One kind of value in a request: how people write it, and what it must then be. */
interface Kind {
  /** Gives the value that a usual spelling means, and anything else unchanged. */
  read(raw: unknown): unknown;
  isValid(value: unknown): boolean;
  /** Follows the field's name in the answer. */
  rule(value: unknown): string;
  schema: Schema;
  /** For any other kind, a list means that the field was given twice. */
  isList?: true;
}

export interface Presence {
  optional?: boolean;
  /** Null is a value, which clears the field in an update. A form, which has no null, sends the word. */
  nullable?: boolean;
  /** An empty value is refused, for a field whose absence would skip a check. */
  neverEmpty?: boolean;
  /** The field narrows what is seen or done. Even `undefined` is refused, which `user?.id` gives for a stranger. */
  narrows?: boolean;
  /** Describes the field in the OpenAPI document. */
  about?: string;
}

type Kinds = Map<string, Kind & Presence>;

const kindsByDto = new WeakMap<object, Kinds>();

/** The fields that a DTO class declares or inherits. */
export function kindsOf({ prototype }: { prototype: object | null }): Kinds | undefined {
  if (!prototype) return undefined;
  return kindsByDto.get(prototype) ?? kindsOf({ prototype: Object.getPrototypeOf(prototype) as object });
}

export function schemaOf(dto: Type): Schema & { properties: Record<string, Schema> } {
  const defaults = new dto() as Record<string, unknown>;
  const fields = [...kindsOf(dto)!];
  const required = fields.filter(([name, { optional }]) => !optional && defaults[name] === undefined);
  return {
    type: 'object',
    properties: Object.fromEntries(
      fields.map(([name, { schema, nullable, about = schema.description }]) => [
        name,
        { ...schema, description: about, nullable, default: defaults[name] },
      ]),
    ),
    required: required.length > 0 ? required.map(([name]) => name) : undefined,
  };
}

export function Field(presence: Presence, kind: Omit<Kind, 'read'> & Partial<Kind>): PropertyDecorator {
  const { optional, nullable } = presence;
  // Free text is left alone, since "null" is as good an id as any.
  const takesWord = nullable && !kind.isValid('null');
  const { read: readValue = (raw) => raw } = kind;
  const read = (raw: unknown): unknown => (takesWord && raw === 'null' ? null : readValue(raw));
  return (prototype, name) => {
    const inherited = new Map(kindsOf({ prototype }));
    kindsByDto.set(prototype, inherited.set(name as string, { ...kind, ...presence, read }));
    ValidateBy({
      name: 'field',
      validator: {
        validate: (value) =>
          value === undefined ? !!optional : value === null ? !!nullable : kind.isValid(value),
        defaultMessage: (field) => (field?.value === undefined ? 'is required' : kind.rule(field.value)),
      },
    })(prototype, name);
  };
}

// No control or invisible characters but the two joiners that scripts and emoji need. U+FFFD is what
// bytes that are not UTF-8 turn into, and would make two different ids one.
const ID = /^(?!\s)(?:[^\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\uFFFD]|\u200C|\u200D){1,128}(?<!\s)$/u;

export const ID_RULE = 'must be 1 to 128 printable characters in UTF-8, with no space at either end';

export const ID_SCHEMA: Schema = { ...TEXT, minLength: 1, maxLength: 128, description: `An id ${ID_RULE}.` };

/** Neither PostgreSQL nor Redis's JSON reader takes a NUL or half of a surrogate pair. */
export function isStorableText(value: unknown): boolean {
  return typeof value === 'string' && !/[\0\p{Cs}]/u.test(value);
}

/** The id that a value means, if it is one. */
export function asId(value: unknown): string | undefined {
  if (Number.isSafeInteger(value)) return String(value);
  return typeof value === 'string' && ID.test(value) ? value : undefined;
}

function idRule(value: unknown): string {
  if (typeof value === 'number') return 'is a number that JSON cannot carry exactly: send a string';
  const lostPlus = typeof value === 'string' && value.startsWith(' ');
  return lostPlus ? `${ID_RULE}. In a form or a URL, write + as %2B` : ID_RULE;
}

export function IsId(presence: Presence = {}): PropertyDecorator {
  return Field(presence, {
    read: (raw) => (typeof raw === 'number' ? (asId(raw) ?? raw) : raw),
    isValid: (value) => typeof value === 'string' && ID.test(value),
    rule: idRule,
    schema: ID_SCHEMA,
  });
}

export function IsText(maxLength: number, presence: Presence): PropertyDecorator {
  return Field(presence, {
    isValid: (value) => isStorableText(value) && (value as string).length <= maxLength,
    rule: () => `must be text of at most ${maxLength} characters`,
    schema: { ...TEXT, maxLength },
  });
}

export function IsWhole(min: number, max: number, presence: Presence = {}): PropertyDecorator {
  return Field(presence, {
    read: (raw) => (typeof raw === 'string' && /^\s*[+-]?\d+\s*$/.test(raw) ? Number(raw) : raw),
    isValid: (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
    rule: () => `must be a whole number from ${min} to ${max}`,
    schema: { type: 'integer', minimum: min, maximum: max },
  });
}

export function IsFlag(presence: Presence = {}): PropertyDecorator {
  return Field(presence, {
    read: (raw) =>
      typeof raw === 'string' && /^(true|false)$/i.test(raw) ? raw.toLowerCase() === 'true' : raw,
    isValid: (value) => typeof value === 'boolean',
    rule: () => 'must be true or false',
    schema: { type: 'boolean' },
  });
}

export function IsOneOf(choices: readonly string[], presence: Presence = {}): PropertyDecorator {
  return Field(presence, {
    isValid: (value) => choices.includes(value as string),
    rule: () => `must be one of ${choices.join(', ')}`,
    schema: oneOf(choices),
  });
}

/** ISO 4217 has these too, though class-validator's list may not. */
const NEWER_CURRENCIES: unknown[] = ['SLE', 'VED', 'XAD', 'XCG', 'ZWG'];

export function IsCurrency(presence: Presence): PropertyDecorator {
  return Field(presence, {
    read: (raw) => (typeof raw === 'string' ? raw.trim().toUpperCase() : raw),
    isValid: (value) => isISO4217CurrencyCode(value) || NEWER_CURRENCIES.includes(value),
    rule: () => 'must be an ISO 4217 code, such as EUR',
    schema: { ...TEXT, pattern: '^[A-Za-z]{3}$' },
  });
}

export function IsTimeZone(presence: Presence): PropertyDecorator {
  return Field(presence, {
    isValid: (value) => typeof value === 'string' && isTimeZone(value),
    rule: () => 'must name a time zone, such as Europe/Berlin',
    schema: { ...TEXT, description: 'Such as Europe/Berlin.' },
  });
}

export function IsClaimValue(presence: Presence = {}): PropertyDecorator {
  return Field(presence, {
    isValid: (value) => typeof value === 'boolean' || Number.isFinite(value) || asId(value) !== undefined,
    rule: () => 'must be true, false, a number or up to 128 printable characters',
    schema: CLAIM_VALUE,
  });
}

/** Opaque text that this service gave out. */
export function IsCursor(presence: Presence): PropertyDecorator {
  return Field(presence, {
    isValid: (value) => typeof value === 'string' && /^[\w-]{1,1024}$/.test(value),
    rule: () => 'must be the `next` of an earlier page',
    schema: { ...TEXT, description: 'The `next` of the previous page.' },
  });
}

const LOCAL_TIME = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?/i;
const OFFSET = /^(?:Z|(?:\+(?:0\d|1[0-4])|-(?:0\d|1[0-2]))(?::?\d\d)?)$/i;
/** As people write a start and an end. No program writes an offset so, with neither a T nor seconds. */
const TIME_SPAN = /^\S+ \d\d:\d\d ?- ?\d\d:\d\d$/;
/** A form or a query string turns the + of an offset into a space. */
const LOST_PLUS = / (?=(?:0\d|1[0-4])(?::?(?:00|30|45))?$)/;

function readTime(raw: unknown): unknown {
  if (typeof raw !== 'string' || TIME_SPAN.test(raw.trim())) return raw;
  const local = LOCAL_TIME.exec(raw.trim())?.[0].toUpperCase().replace(' ', 'T');
  const offset = raw.trim().slice(local?.length).replace(LOST_PLUS, '+').trim().toUpperCase();
  if (!local || !OFFSET.test(offset) || !isISO8601(local, { strict: true })) return raw;
  const time = new Date(local + (offset.length === 3 ? `${offset}:00` : offset));
  return Number.isNaN(time.getTime()) ? raw : time;
}

/** ISO 8601 with an offset, read as a Date. */
export function IsTime(presence: Presence = {}): PropertyDecorator {
  return Field(presence, {
    read: readTime,
    isValid: (value) => value instanceof Date && !Number.isNaN(value.getTime()),
    rule: (value) =>
      typeof value === 'string' && readTime(`${value}Z`) instanceof Date
        ? 'has no offset, so it could mean any time zone: end it with Z or an offset such as +08:00'
        : 'must be a real time in ISO 8601 with an offset, such as 2027-01-01T20:00:00+08:00',
    schema: TIME,
  });
}
