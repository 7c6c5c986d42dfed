import { createParamDecorator, type ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';
import { buyerFor, callerOf } from '../../http/access.js';
import { exampleCall } from '../../http/body.js';
import { readDto } from '../../http/dto.pipe.js';
import { idempotencyKeyOf } from '../../http/idempotency-key.js';
import { Problem } from '../../http/problem.js';
import type { Buy } from '../rules/commands.js';
import { randomId } from '../store/random-id.js';
import { DEMO_PRODUCT, PurchaseDto } from './dtos.js';

export interface Purchase {
  productId: string;
  command: Buy;
  /** Whom the rate limit counts it against. The shop buying for nobody is not counted. */
  payer: () => string | undefined;
  isGone: () => boolean;
}

/** Our fields, and the ways in which people misspell them. */
const MEANT_FOR_US = /^(product|buyer|user)[-_ ]?id$|^(quantity|qty)$/i;

export function workingCall(request: Request): string {
  return `This call works: ${exampleCall(request, 'POST', `{"productId":"${DEMO_PRODUCT}"}`)}`;
}

/** A checked purchase, from the body and the query string together. */
export const PurchaseOf = createParamDecorator((_: unknown, context: ExecutionContext): Purchase => {
  const [request, response] = context.getArgs<[Request, Response]>();
  const caller = callerOf(response);
  const {
    productId,
    quantity,
    buyerId: named,
  } = readDto(PurchaseDto, fieldsOf(request, caller.role === 'shop'));
  const buyerId = buyerFor(caller, named ?? undefined) ?? null;
  return {
    productId,
    command: { type: 'buy', quantity, buyerId, key: idempotencyKeyOf(request), nonce: randomId() },
    payer: () =>
      buyerId !== null ? `buyer:${buyerId}` : caller.role === 'shop' ? undefined : `address:${request.ip}`,
    isGone: () => !request.socket.writable,
  };
});

function fieldsOf(request: Request, strict: boolean): object {
  const fields = Object.create(null) as Record<string, unknown>;
  for (const source of [request.body as object, request.query]) {
    for (const [name, value] of Object.entries(source)) {
      // A storefront's form may carry more, such as a tracking tag or a cache buster.
      if (!strict && !MEANT_FOR_US.test(name)) continue;
      if (name in fields && !agree(fields[name], value)) {
        throw Problem.invalid(
          `${name} differs between the body and the query string. ${workingCall(request)}`,
        );
      }
      fields[name] = value;
    }
  }
  if (fields.productId === undefined) throw Problem.invalid(`productId is required. ${workingCall(request)}`);
  return fields;
}

function agree(inBody: unknown, inQuery: unknown): boolean {
  return (typeof inBody === 'number' ? String(inBody) : inBody) === inQuery;
}
