import type { ApiResponseSchemaHost } from '@nestjs/swagger';

/** An OpenAPI schema. One with a `title` is listed once in the document, under that name. */
export type Schema = ApiResponseSchemaHost['schema'];

export const TEXT: Schema = { type: 'string' };
export const COUNT: Schema = { type: 'integer', minimum: 0 };
export const TIME: Schema = { type: 'string', format: 'date-time' };
export const CLAIM_VALUE: Schema = { oneOf: [TEXT, { type: 'number' }, { type: 'boolean' }] };

export const orNull = (schema: Schema): Schema => ({ ...schema, nullable: true });
export const oneOf = (choices: readonly string[]): Schema => ({ type: 'string', enum: [...choices] });
export const listOf = (items: Schema): Schema => ({ type: 'array', items });

export function pageOf(item: Schema): Schema {
  return shape(`${item.title}Page`, { items: listOf(item), next: orNull(TEXT) });
}

type RequiredKeys<View> = {
  [Name in keyof View]-?: object extends Pick<View, Name> ? never : Name;
}[keyof View];

/** A schema for each field of `View`. */
export type Fields<View> = [
  required: Record<RequiredKeys<View> & string, Schema>,
  optional?: Record<Exclude<keyof View, RequiredKeys<View>> & string, Schema>,
];

export function shape<View = Record<string, unknown>>(
  title: string | undefined,
  ...[required, optional]: NoInfer<Fields<View>>
): Schema {
  const names = Object.keys(required);
  return {
    title,
    type: 'object',
    properties: { ...required, ...optional, ...required },
    required: names.length > 0 ? names : undefined,
  };
}
