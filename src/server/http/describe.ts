import { SetMetadata, type Type } from '@nestjs/common';
import type { ErrorCode } from '../../contract/errors.js';
import type { Schema } from '../../stock/input/schema.js';

/** What the OpenAPI document cannot tell from a route's path, parameters and `@OpenTo`. */
export interface Description {
  summary: string;
  /** By status: a schema of JSON, the media type of text, or null for no body. */
  answers: Record<number, Schema | string | null>;
  /** Beside those that any such route can give. */
  problems?: ErrorCode[];
  /** It honours Idempotency-Key. */
  keyed?: boolean;
  /** Fields that it takes from the body or the query string alike. */
  fields?: Type;
  /** Its query string, if it has a body too. */
  query?: Type;
  /** For an `@All` route, those that it serves. */
  methods?: string[];
}

export const DESCRIPTION = Symbol('description');

/** Puts a route in the OpenAPI document. It only keeps its arguments: @nestjs/swagger loads when /docs is opened. */
export function Describe(
  summary: string,
  answers: Description['answers'],
  more?: Omit<Description, 'summary' | 'answers'>,
): MethodDecorator {
  return SetMetadata(DESCRIPTION, { summary, answers, ...more });
}
