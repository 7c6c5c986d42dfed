import { timingSafeEqual } from 'node:crypto';
import { createParamDecorator, Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { Request, Response } from 'express';
import { Config } from '../config/config.js';
import { BuyerTokens } from './buyer-tokens.js';
import { SeckillError } from '../contract/errors.js';

/**
 * Who may call a route. The shop may call every one, and a route with no mark is the shop's alone.
 * `customers` are buyers where buyer tokens are on, and anyone where they are off.
 */
export type Audience = 'anyone' | 'customers' | 'buyers' | 'shop';

export const OpenTo = Reflector.createDecorator<Audience>();

export type Caller = { role: 'nobody' | 'shop'; buyerId?: undefined } | { role: 'buyer'; buyerId: string };

const NOBODY: Caller = { role: 'nobody' };
const SHOP: Caller = { role: 'shop' };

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
  private readonly adminToken: Buffer;

  constructor(
    config: Config,
    private readonly tokens: BuyerTokens,
    private readonly reflector: Reflector,
  ) {
    this.adminToken = Buffer.from(config.ADMIN_TOKEN);
  }

  canActivate(context: ExecutionContext): boolean | Promise<boolean> {
    const audience = this.reflector.get(OpenTo, context.getHandler()) ?? 'shop';
    if (audience === 'anyone') return true;

    const [request, response] = context.getArgs<[Request, Response]>();
    const token = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1];
    if (token !== undefined && isSecret(Buffer.from(token), this.adminToken)) {
      response.locals.caller = SHOP;
      return true;
    }
    if (audience === 'customers' && !this.tokens.enabled) return true;
    if (token === undefined)
      throw new SeckillError('unauthorized', 'Send the header Authorization: Bearer <token>.');
    if (!this.tokens.enabled) throw new SeckillError('unauthorized', 'The token is not the admin token.');

    return this.tokens.buyerOf(token).then((buyerId) => {
      if (audience === 'shop') throw new SeckillError('forbidden', 'Only the shop may do this.');
      response.locals.caller = { role: 'buyer', buyerId } satisfies Caller;
      return true;
    });
  }
}

/** Makes the same comparison whatever is given, so its time shows neither the secret nor its length. */
export function isSecret(given: Buffer, secret: Buffer): boolean {
  const sameLength = given.length === secret.length;
  return timingSafeEqual(sameLength ? given : secret, secret) && sameLength;
}
