import { createParamDecorator, type ExecutionContext } from '@nestjs/common';
import type { Request } from 'express';
import { Problem } from './problem.js';

export const MAX_KEY_LENGTH = 255;

/** The Idempotency-Key header, bare or as a quoted string. */
export function idempotencyKeyOf(request: Request): string | undefined {
  const header = request.headers['idempotency-key'] as string | undefined;
  if (header === undefined) return undefined;
  const key = /^"(.*)"$/s.exec(header)?.[1]?.replace(/\\(["\\])/g, '$1') ?? header;
  if (key.length > 0 && key.length <= MAX_KEY_LENGTH) return key;
  throw Problem.invalid(`Idempotency-Key must be 1 to ${MAX_KEY_LENGTH} characters.`);
}

export const IdempotencyKey = createParamDecorator((_: unknown, context: ExecutionContext) =>
  idempotencyKeyOf(context.getArgByIndex<Request>(0)),
);
