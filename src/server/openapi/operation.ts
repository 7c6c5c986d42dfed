import { STATUS_CODES } from 'node:http';
import type { Type } from '@nestjs/common';
import type { OpenAPIObject } from '@nestjs/swagger';
import type { Audience } from '../http/access.js';
import type { Description } from '../http/describe.js';
import { ID_SCHEMA, schemaOf } from '../../stock/input/fields.js';
import { MAX_KEY_LENGTH } from '../../stock/input/read-dto.js';
import type { ErrorCode } from '../../contract/errors.js';
import { oneOf, TEXT, type Schema } from '../../stock/input/schema.js';
import { exampleBody, exampleParameter } from './examples.js';
import { problemResponses } from './problems.js';

export type Operation = NonNullable<OpenAPIObject['paths'][string]['get']>;
export type Parameter = Exclude<NonNullable<Operation['parameters']>[number], { $ref: string }>;

export interface Route extends Description {
  audience: Audience;
  problems: ErrorCode[] | undefined;
  /** The DTO of its `@Body` or `@Query`. */
  dto: Type | undefined;
}

const SECURITY: Record<Audience, Operation['security']> = {
  anyone: [],
  customers: [{}, { buyer: [] }, { shop: [] }],
  entrants: [{}, { buyer: [] }, { shop: [] }],
  buyers: [{ buyer: [] }, { shop: [] }],
  support: [{ shop: [] }],
  shop: [{ shop: [] }],
};

const KEY: Parameter = {
  name: 'Idempotency-Key',
  in: 'header',
  description:
    'Repeating it changes nothing, and answers with the present state. With no buyer it must be unguessable.',
  schema: { ...TEXT, minLength: 1, maxLength: MAX_KEY_LENGTH },
};
const REPLAYED = {
  'Idempotent-Replayed': { description: 'The key was seen before.', schema: oneOf(['true']) },
};

/** Completes what @nestjs/swagger found of a route: its path's parameters, and whether it has a body. */
export function completeOperation(found: Operation, path: string, method: string, route: Route): Operation {
  const inPath = ((found.parameters ?? []) as Parameter[]).filter((parameter) => parameter.in === 'path');
  const body = route.fields ?? (found.requestBody && route.dto);
  const query = route.fields ?? route.query ?? (found.requestBody ? undefined : route.dto);
  return {
    operationId: found.operationId,
    tags: found.tags,
    summary: route.summary,
    security: SECURITY[route.audience],
    parameters: [
      ...inPath.map((parameter) => ({ ...parameter, schema: ID_SCHEMA })),
      ...(query ? queryParameters(query, query === body) : []),
      ...(route.keyed ? [{ ...KEY, required: route.keyed === 'required' }] : []),
    ].map((parameter) => ({ ...parameter, example: exampleParameter(method, path, parameter) })),
    requestBody: body && requestBody(body, query === body, exampleBody(method, path)),
    responses: { ...successes(route), ...problemResponses(problemsOf(path, method, route)) },
  };
}

function queryParameters(dto: Type, orInBody: boolean): Parameter[] {
  const { properties, required = [] } = schemaOf(dto);
  // A query string cannot carry an object, or a list of them.
  const isFlat = ({ type, items }: Schema): boolean =>
    type !== 'object' && !(items && 'type' in items && items.type === 'object');
  return Object.entries(properties)
    .filter(([, schema]) => isFlat(schema))
    .map(([name, { description, ...schema }]) => ({
      name,
      in: 'query',
      description: orInBody ? 'In place of the field of the body.' : description,
      required: !orInBody && required.includes(name),
      // Swagger UI would send a default, and so contradict the body.
      schema: orInBody ? { ...schema, default: undefined } : schema,
    }));
}

function requestBody(dto: Type, orInQuery: boolean, example: object): Operation['requestBody'] {
  const schema = {
    title: dto.name.replace(/^Full|Dto$/g, '') + 'Request',
    ...withoutDefaults(schemaOf(dto)),
  };
  return {
    required: !orInQuery && schema.required !== undefined,
    // A form is not listed, because Swagger UI would fill each of its fields with a value that it makes up.
    content: { 'application/json': { schema, example } },
  };
}

/** Client generators take a field that has a `default` for a required one, so the default is given in words. */
function withoutDefaults({ properties, items, ...schema }: Schema): Schema {
  const fields = Object.entries((properties ?? {}) as Record<string, Schema>);
  return {
    ...schema,
    ...(schema.default !== undefined && {
      default: undefined,
      description: `The default is ${JSON.stringify(schema.default)}.`,
    }),
    ...(items && { items: withoutDefaults(items) }),
    ...(properties && {
      properties: Object.fromEntries(fields.map(([name, field]) => [name, withoutDefaults(field)])),
    }),
  };
}

function successes({ answers, keyed }: Route): Operation['responses'] {
  const contentOf = (answer: Schema | string): Record<string, { schema: Schema }> =>
    typeof answer === 'string' ? { [answer]: { schema: TEXT } } : { 'application/json': { schema: answer } };
  return Object.fromEntries(
    Object.entries(answers).map(([status, answer]) => [
      status,
      {
        description: STATUS_CODES[status]!,
        headers: keyed ? REPLAYED : undefined,
        content: answer === null ? undefined : contentOf(answer),
      },
    ]),
  );
}

function problemsOf(path: string, method: string, { audience, keyed, problems = [] }: Route): ErrorCode[] {
  const codes: ErrorCode[] = [...problems, 'invalid_request', 'internal_error'];
  if (!/^\/(health\/live|docs|dashboard)/.test(path)) codes.push('busy');
  if (audience !== 'anyone') codes.push('unauthorized', 'forbidden');
  if (method !== 'get') codes.push('too_large', 'unsupported_media_type', 'outcome_unknown');
  if (path.includes('{id}') && method !== 'put') codes.push('unknown_product');
  if (path.includes('{orderId}')) codes.push('unknown_order');
  if (keyed) codes.push('idempotency_key_reused');
  return codes;
}
