import type { Request } from 'express';
import ipaddr from 'ipaddr.js';
import { hasToken, type Caller } from '../http/access.js';

/** Some balancers forward the caller's port too, as in `192.0.2.1:5000` or `[2001:db8::1]:5000`. */
const WITH_PORT = /^(?:\[(.+)\]|([\d.]+))(?::\d+)?$/;

/**
 * Whom the rate limit counts a request against. A name that nobody verified costs nothing to change, so the address
 * counts too. It is also counted apart, or a stranger could use up the allowance of the shop's buyer.
 */
export function rateKeysOf(request: Request, caller: Caller, buyerId: string | null): string[] {
  const named = buyerId === null ? [] : [`${hasToken(caller) ? 'buyer' : 'name'}:${buyerId}`];
  return hasToken(caller) ? named : [`address:${subscriberOf(request.ip ?? '')}`, ...named];
}

/** One spelling for an IPv4 address, and one for a whole IPv6 /64, which is what a household is given. */
function subscriberOf(text: string): string {
  const [, inBrackets, dotted] = WITH_PORT.exec(text) ?? [];
  const host = inBrackets ?? dotted ?? text;
  if (!ipaddr.isValid(host)) return text.slice(0, 64);
  const address = ipaddr.process(host);
  return address instanceof ipaddr.IPv6
    ? `${address.toNormalizedString().split(':', 4).join(':')}::/64`
    : address.toString();
}
