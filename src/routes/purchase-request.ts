import { createParamDecorator, type ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';
import { buyerFor, callerOf } from '../http/access.js';
import { exampleCall } from '../http/body.js';
import { idempotencyKeyOf, isKeyName } from '../http/idempotency-key.js';
import { invalidRequest } from '../contract/errors.js';
import type { Buy } from '../stock/rules/commands.js';
import { buyCommand } from '../stock/to-command.js';
import { isEmpty, readDto } from '../validation/read-dto.js';
import { DEMO_PRODUCT, PurchaseDto } from '../stock/inputs.js';
import { rateKeyOf } from './rate-key.js';
import type { Attempt } from './rate-limit.js';

export type Purchase = Attempt<Buy>;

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
    command: buyCommand({ quantity, buyerId }, idempotencyKeyOf(request)),
    rateKey: () => rateKeyOf(request, caller, buyerId),
    isGone: () => !request.socket.writable,
  };
});

function fieldsOf(request: Request, strict: boolean): object {
  const fields = Object.create(null) as Record<string, unknown>;
  for (const source of [request.body as object, request.query]) {
    for (const [name, value] of Object.entries(source)) {
      // A storefront's form may carry more, such as a tracking tag or a cache buster.
      if (strict ? isKeyName(name) : !MEANT_FOR_US.test(name)) continue;
      if (isEmpty(value)) continue;
      if (name in fields && !agree(fields[name], value)) {
        throw invalidRequest(
          `${name} differs between the body and the query string. ${workingCall(request)}`,
        );
      }
      fields[name] = value;
    }
  }
  if (fields.productId === undefined) throw invalidRequest(`productId is required. ${workingCall(request)}`);
  return fields;
}

function agree(inBody: unknown, inQuery: unknown): boolean {
  return (typeof inBody === 'number' ? String(inBody) : inBody) === inQuery;
}
