import { createParamDecorator, Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { Request, Response } from 'express';
import { Config } from '../config/config.js';
import { SeckillError } from '../../contract/errors.js';
import type { OrderView, StaffView } from '../../contract/views.js';
import { TOKEN_NEEDED } from '../../stock/rules/admission.js';
import { BuyerTokens, type Claims } from './buyer-tokens.js';
import { logProductChange } from './change-log.js';
import { bearerTokenOf, ShopTokens } from './shop-tokens.js';

/**
 * Who may call a route. An `admin` may call every one, and a route with no mark is the `shop`'s. All staff may GET
 * any route. The role `support` may also use the routes that are open to `support` or to `buyers`.
 * `customers` are buyers where buyer tokens are on, and anyone where they are off. `entrants` are the same, but
 * a caller with no token is one only with OPEN_SALE.
 */
export type Audience = 'anyone' | 'customers' | 'entrants' | 'buyers' | 'support' | 'shop';

export const OpenTo = Reflector.createDecorator<Audience>();

/** The holder of a token of the shop's. ADMIN_TOKEN and READ_TOKEN have no `name`. */
export interface Staff {
  role: StaffView['role'];
  name?: string;
  buyerId?: undefined;
  claims?: undefined;
}

/** A `guest` has no token, in a sale with OPEN_SALE. */
export type Caller =
  | Staff
  | { role: 'nobody' | 'guest'; name?: undefined; buyerId?: undefined; claims?: undefined }
  | { role: 'buyer'; name?: undefined; buyerId: string; claims: Claims };

const NOBODY: Caller = { role: 'nobody' };
const GUEST: Caller = { role: 'guest' };

export function hasToken({ role }: Caller): boolean {
  return role !== 'nobody' && role !== 'guest';
}

export function isStaff(caller: Caller): caller is Staff {
  return hasToken(caller) && caller.role !== 'buyer';
}

/** What the shop attached to an order is kept from a caller who has only named its buyer. */
export function shownTo(caller: Caller, order: OrderView): OrderView {
  if (hasToken(caller) || (order.reference ?? order.metadata) === undefined) return order;
  return { ...order, reference: undefined, metadata: undefined };
}

export function callerOf(response: Response): Caller {
  return (response.locals.caller as Caller | undefined) ?? NOBODY;
}

export const CalledBy = createParamDecorator((_: unknown, context: ExecutionContext) =>
  callerOf(context.getArgByIndex<Response>(1)),
);

/** The buyer that a request is about: the token's, which a named one must match. */
export function buyerFor(caller: Caller, named: string | undefined): string | undefined {
  if (caller.role !== 'buyer' || named === undefined || named === caller.buyerId)
    return caller.buyerId ?? named;
  throw new SeckillError('forbidden', "buyerId differs from the token's buyer.");
}

@Injectable()
export class AccessGuard implements CanActivate {
  private readonly shopTokens: ShopTokens;

  constructor(
    private readonly config: Config,
    private readonly tokens: BuyerTokens,
    private readonly reflector: Reflector,
  ) {
    this.shopTokens = new ShopTokens(config);
  }

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    const audience = this.reflector.get(OpenTo, context.getHandler()) ?? 'shop';
    const [request, response] = context.getArgs<[Request, Response]>();
    const token = bearerTokenOf(request.headers);
    const staff = this.shopTokens.holderOf(token);
    // No such route reads a body, which would otherwise stay in memory while the request waits.
    if (!staff && request.method !== 'POST') request.body = {};
    if (audience === 'anyone') {
      response.locals.caller = staff;
      return true;
    }
    if (staff !== undefined) {
      if (request.method !== 'GET' && request.method !== 'HEAD') {
        checkMayChange(staff, audience);
        if (isForStaff(audience)) logProductChange(context, staff.name);
      }
      response.locals.caller = staff satisfies Caller;
      return true;
    }
    if (token === undefined) {
      response.locals.caller = this.callerWithoutToken(audience, request);
      return true;
    }
    if (!this.tokens.enabled)
      throw new SeckillError('unauthorized', "The token is not one of the shop's, and buyer tokens are off.");

    return this.tokens.buyerOf(token).then((buyer) => {
      if (isForStaff(audience)) throw new SeckillError('forbidden', 'Only the shop may do this.');
      response.locals.caller = buyer satisfies Caller;
      return true;
    });
  }

  private callerWithoutToken(audience: Audience, { headers }: Request): Caller {
    // A header that lost its token or its scheme was meant as one. Basic belongs to a proxy in front.
    const meantToken = headers.authorization !== undefined && !/^Basic /i.test(headers.authorization);
    if (meantToken || this.tokens.enabled || isForStaff(audience) || audience === 'buyers')
      throw new SeckillError('unauthorized', 'Send the header Authorization: Bearer <token>.');
    if (this.config.OPEN_SALE) return GUEST;
    if (audience === 'entrants') throw new SeckillError('unauthorized', TOKEN_NEEDED.detail);
    return NOBODY;
  }
}

/** The fields with the caller as their `actor`. Only a token that has no name may give one. */
export function asActor<Fields extends { actor?: string }>({ name }: Caller, fields: Fields): Fields {
  if (name !== undefined && (fields.actor ?? name) !== name)
    throw new SeckillError(
      'forbidden',
      `This token acts as ${JSON.stringify(name)}, and can name no other actor.`,
    );
  return { ...fields, actor: name ?? fields.actor };
}

function isForStaff(audience: Audience): boolean {
  return audience === 'shop' || audience === 'support';
}

function checkMayChange({ role }: Staff, audience: Audience): void {
  if (role === 'read') throw new SeckillError('forbidden', 'This token may only read.');
  if (role === 'support' && audience !== 'support' && audience !== 'buyers')
    throw new SeckillError('forbidden', 'This takes the role admin, and this token has the role support.');
}
