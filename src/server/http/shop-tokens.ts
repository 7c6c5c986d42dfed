import { timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import type { Config } from '../config/config.js';
import { ThrottledLogger } from '../../backends/throttled-logger.js';

const ROLE_OF = {
  ADMIN_TOKEN: 'shop',
  ADMIN_TOKEN_PREVIOUS: 'shop',
  READ_TOKEN: 'reader',
  READ_TOKEN_PREVIOUS: 'reader',
} as const;

type TokenName = keyof typeof ROLE_OF;

export function bearerTokenOf(headers: IncomingHttpHeaders): string | undefined {
  return /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1];
}

/** The fixed tokens that the shop and its staff hold. */
export class ShopTokens {
  private readonly secrets: { name: TokenName; bytes: Buffer }[];
  private readonly logger = new ThrottledLogger('Access');

  constructor(config: Config) {
    const names = (Object.keys(ROLE_OF) as TokenName[]).filter((name) => config[name]);
    this.secrets = names.map((name) => ({ name, bytes: Buffer.from(config[name]!) }));
  }

  roleOf(token: string | undefined): 'shop' | 'reader' | undefined {
    if (token === undefined) return undefined;
    const given = Buffer.from(token);
    const name = this.secrets.find(({ bytes }) => isSecret(given, bytes))?.name;
    if (name?.endsWith('_PREVIOUS')) this.logger.warn('A previous secret is still in use', name);
    return name && ROLE_OF[name];
  }
}

/** Makes the same comparison whatever is given, so its time shows neither the secret nor its length. */
function isSecret(given: Buffer, secret: Buffer): boolean {
  const sameLength = given.length === secret.length;
  return timingSafeEqual(sameLength ? given : secret, secret) && sameLength;
}
