import { applyDecorators, HttpCode, SetMetadata, type Type } from '@nestjs/common';
import type { ErrorCode } from '../../contract/errors.js';
import type { Schema } from '../../stock/input/schema.js';

/** What the OpenAPI document cannot tell from a route's path, parameters and `@OpenTo`. */
export interface Description {
  summary: string;
  /** By status: a schema of JSON, the media type of text, or null for no body. */
  answers: Record<number, Schema | string | null>;
  /** It honours Idempotency-Key. */
  keyed?: true | 'required';
  /** Fields that it takes from the body or the query string alike. */
  fields?: Type;
  /** Its query string, if it has a body too. */
  query?: Type;
  /** For an `@All` route, those that it serves. */
  methods?: string[];
}

export const DESCRIPTION = Symbol('description');
export const PROBLEMS = Symbol('problems');

/**
 * Puts a route in the OpenAPI document, and gives it the status of its answer if it has only one. It uses nothing of
 * @nestjs/swagger, which loads when /docs is opened.
 */
export function Describe(
  summary: string,
  answers: Description['answers'],
  more?: Omit<Description, 'summary' | 'answers'>,
): MethodDecorator {
  const statuses = Object.keys(answers).map(Number);
  const status = statuses.length === 1 ? statuses.map(HttpCode) : [];
  return applyDecorators(SetMetadata(DESCRIPTION, { summary, answers, ...more }), ...status);
}

/** Adds to the errors that a route can give, beside those of any such route. */
export function Problems(...codes: ErrorCode[]): MethodDecorator {
  return (_prototype, _name, { value }) => {
    const listed = (Reflect.getMetadata(PROBLEMS, value!) ?? []) as ErrorCode[];
    Reflect.defineMetadata(PROBLEMS, [...codes, ...listed], value!);
  };
}
