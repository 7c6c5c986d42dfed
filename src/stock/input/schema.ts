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

/** The compiler holds `properties` to the fields of `View`. */
export function shape<View>(
  title: string | undefined,
  properties: Record<keyof View & string, Schema>,
  optional: (keyof View)[] = [],
): Schema {
  const required = Object.keys(properties).filter((name) => !optional.includes(name as keyof View));
  return { title, type: 'object', properties, required };
}
