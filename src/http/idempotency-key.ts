import { createParamDecorator, type ExecutionContext } from '@nestjs/common';
import type { Request } from 'express';
import { readIdempotencyKey } from '../validation/read-dto.js';

/** The Idempotency-Key header, bare or as a quoted string. */
export function idempotencyKeyOf(request: Request): string | undefined {
  const header = request.headers['idempotency-key'] as string | undefined;
  if (header === undefined) return undefined;
  const unquoted = /^"(.*)"$/s.exec(header)?.[1]?.replace(/\\(["\\])/g, '$1');
  return readIdempotencyKey('Idempotency-Key', unquoted ?? header);
}

export const IdempotencyKey = createParamDecorator((_: unknown, context: ExecutionContext) =>
  idempotencyKeyOf(context.getArgByIndex<Request>(0)),
);
