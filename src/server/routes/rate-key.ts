import type { Request } from 'express';
import ipaddr from 'ipaddr.js';
import type { Caller } from '../http/access.js';

/** Some balancers forward the caller's port too, as in `192.0.2.1:5000` or `[2001:db8::1]:5000`. */
const WITH_PORT = /^(?:\[(.+)\]|([\d.]+))(?::\d+)?$/;

/** Whom the rate limit counts a request against. A request by the shop that names no buyer is not counted. */
export function rateKeyOf(request: Request, caller: Caller, buyerId: string | null): string | undefined {
  if (buyerId !== null) return `buyer:${buyerId}`;
  return caller.role === 'shop' ? undefined : `address:${subscriberOf(request.ip ?? '')}`;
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
