import { Injectable } from '@nestjs/common';
import { createVerifier } from 'fast-jwt';
import { createRemoteJWKSet, errors, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { Config } from '../config/config.js';
import { ThrottledLogger } from '../logging/throttled-logger.js';
import { asId, ID_RULE } from '../validation/fields.js';
import { busy, SeckillError } from '../contract/errors.js';

const JWKS_TIMEOUT_MS = 3000;

/** Gives the claims of a valid token, and throws for any other. */
type Verifier = (token: string) => Claims | Promise<Claims>;
type Claims = { sub?: unknown };

/** Verifies the JWTs that the shop signs for its buyers. */
@Injectable()
export class BuyerTokens {
  private readonly verify: Verifier | undefined;
  private readonly logger = new ThrottledLogger('BuyerTokens');

  constructor(config: Config) {
    const {
      BUYER_JWT_SECRET,
      BUYER_JWKS_URL,
      BUYER_JWT_ISSUER: issuer,
      BUYER_JWT_AUDIENCE: audience,
    } = config;
    const requiredClaims = ['exp', 'sub', ...(issuer ? ['iss'] : []), ...(audience ? ['aud'] : [])];
    if (BUYER_JWT_SECRET) {
      // Not jose: WebCrypto sends each HMAC to the thread pool, which costs more than the rest of a purchase.
      this.verify = createVerifier({
        key: BUYER_JWT_SECRET,
        algorithms: ['HS256'],
        requiredClaims,
        allowedIss: issuer,
        allowedAud: audience,
      });
    }
    if (BUYER_JWKS_URL) {
      const keys = this.published(BUYER_JWKS_URL);
      const options = { algorithms: ['RS256', 'ES256'], requiredClaims, issuer, audience };
      this.verify = async (token) => (await jwtVerify(token, keys, options)).payload;
    }
  }

  get enabled(): boolean {
    return this.verify !== undefined;
  }

  async buyerOf(token: string): Promise<string> {
    let claims: Claims;
    try {
      claims = await this.verify!(token);
    } catch (error) {
      if (error instanceof SeckillError) throw error;
      const cause = (error as Error).message.replace(/\.$/, '');
      throw new SeckillError('unauthorized', `The token is not valid: ${cause}.`);
    }
    const buyerId = asId(claims.sub);
    if (buyerId === undefined) throw new SeckillError('unauthorized', `The token's sub ${ID_RULE}.`);
    return buyerId;
  }

  private published(url: URL): JWTVerifyGetKey {
    const keys = createRemoteJWKSet(url, { timeoutDuration: JWKS_TIMEOUT_MS });
    return (header, token) =>
      keys(header, token).catch((error: unknown) => {
        if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys)
          throw error;
        // The buyer's token may be fine, so this is no 401.
        this.logger.warn('Cannot fetch BUYER_JWKS_URL', error);
        throw busy('The keys that verify buyer tokens cannot be fetched.');
      });
  }
}
