import { createParamDecorator, type ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';
import { asActor, buyerFor, callerOf, isStaff, type Caller } from '../http/access.js';
import { exampleCall } from '../http/body.js';
import { idempotencyKeyOf, isKeyName } from '../http/idempotency-key.js';
import { DEMO_PRODUCT } from '../../contract/demo.js';
import { invalidRequest, SeckillError } from '../../contract/errors.js';
import type { Attribution } from '../../contract/inputs.js';
import type { Applicant, Buy, Enter } from '../../stock/rules/commands.js';
import { buyCommand, enterCommand, readBasket, readPurchase } from '../../stock/input/to-command.js';
import { isEmpty, readDto } from '../../stock/input/read-dto.js';
import { AttributionDto, EntryDto } from '../../stock/input/inputs.js';
import { rateKeysOf, type Attempt } from './rate-limit.js';

export type Purchase = Attempt<Buy>;

type Fields = Record<string, unknown>;

/** Our fields, and the ways in which people misspell them. */
const MEANT_FOR_US = /^(product|buyer|user)[-_ ]?id$|^(quantity|qty|max[-_ ]?amount)$/i;
const BASKET_FIELDS = /^(variantId|items)$/;
const ENTRY_FIELDS = /^(variant|buyer|user)[-_ ]?id$|^(quantity|qty|max[-_ ]?amount)$/i;

export function workingCall(request: Request): string {
  return `This call works: ${exampleCall(request, 'POST', `{"productId":"${DEMO_PRODUCT}"}`)}`;
}

/** A checked purchase, from the body and the query string together. */
export const PurchaseOf = createParamDecorator((_: unknown, context: ExecutionContext): Purchase => {
  const [request, response] = context.getArgs<[Request, Response]>();
  const caller = callerOf(response);
  const fields = fieldsOf(request, caller.role === 'admin' ? undefined : MEANT_FOR_US);
  if (fields.productId === undefined) throw invalidRequest(`productId is required. ${workingCall(request)}`);
  const purchase = readPurchase(fields);
  purchase.buyerId = buyerFor(caller, purchase.buyerId ?? undefined);
  const command = buyCommand(purchase, applicantOf(caller, purchase), idempotencyKeyOf(request));
  if (caller.role !== 'admin') addBuyersBasket(command, request);
  return attemptOf(purchase.productId, command, request, caller);
});

/** A checked entry, read as a purchase is. */
export const EntryOf = createParamDecorator((_: unknown, context: ExecutionContext): Attempt<Enter> => {
  const [request, response] = context.getArgs<[Request<{ id: string }>, Response]>();
  const caller = callerOf(response);
  const entry = readDto(EntryDto, fieldsOf(request, caller.role === 'admin' ? undefined : ENTRY_FIELDS));
  entry.buyerId = buyerFor(caller, entry.buyerId);
  return attemptOf(request.params.id, enterCommand(entry, applicantOf(caller, entry)), request, caller);
});

function attemptOf<C extends Buy | Enter>(
  productId: string,
  command: C,
  request: Request,
  caller: Caller,
): Attempt<C> {
  // Parsed, a body can take twenty times its size, and the request may now wait for seconds.
  request.body = {};
  return {
    productId,
    command,
    rateKeys: () => rateKeysOf(request, caller, command.buyerId),
    isGone: () => !request.socket.writable,
  };
}

function applicantOf(caller: Caller, { actor }: { actor?: string }): Applicant {
  const { role, claims } = caller;
  if (role === 'admin') return asActor(caller, { actor });
  return {
    actor: 'buyer',
    claims,
    withoutToken: role === 'nobody' ? 'plain' : role === 'guest' ? 'any' : undefined,
  };
}

/** A product without variants ignores a buyer's variantId, so a fault in it is left for the rules to judge. */
function addBuyersBasket(command: Buy, request: Request): void {
  const body = request.body as Fields;
  if ((body.variantId ?? body.items ?? request.query.variantId) === undefined) return;
  if (isEmpty(body.items ?? null)) command.formVariant = {};
  try {
    command.items = readBasket(fieldsOf(request, BASKET_FIELDS), command.quantity);
  } catch (error) {
    if (!(error instanceof SeckillError) || !command.formVariant) throw error;
    command.formVariant.fault = error.message;
  }
}

/** The `actor` and `reason` of a route that buyers can call too, from the body or the query string. */
export const AttributionOf = createParamDecorator((_: unknown, context: ExecutionContext): Attribution => {
  const [request, response] = context.getArgs<[Request, Response]>();
  const caller = callerOf(response);
  if (!isStaff(caller)) return { actor: 'buyer' };
  return asActor(caller, readDto(AttributionDto, fieldsOf(request, /^(actor|reason)$/)));
});

/** With `only`, other fields are ignored: a storefront's form may carry more, such as a tracking tag. */
function fieldsOf(request: Request, only?: RegExp): Fields {
  const fields = Object.create(null) as Fields;
  for (const source of [(request.body ?? {}) as object, request.query]) {
    for (const [name, value] of Object.entries(source)) {
      if ((only ? !only.test(name) : isKeyName(name)) || isEmpty(value)) continue;
      if (name in fields && !agree(fields[name], value)) {
        throw invalidRequest(
          `${name} differs between the body and the query string. ${request.path === '/seckill' ? workingCall(request) : 'Give it once.'}`,
        );
      }
      fields[name] = value;
    }
  }
  return fields;
}

function agree(inBody: unknown, inQuery: unknown): boolean {
  return (typeof inBody === 'number' ? String(inBody) : inBody) === inQuery;
}
