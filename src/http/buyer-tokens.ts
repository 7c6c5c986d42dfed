import { subtle } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { createRemoteJWKSet, errors, jwtVerify, type JWTVerifyGetKey, type JWTVerifyOptions } from 'jose';
import { Config } from '../config/config.js';
import { QuietLog } from '../config/quiet-log.js';
import { asId, ID_RULE } from './fields.js';
import { Problem } from './problem.js';

const JWKS_TIMEOUT_MS = 3000;

/** Verifies the JWTs that the shop signs for its buyers. */
@Injectable()
export class BuyerTokens {
  private readonly key: JWTVerifyGetKey | undefined;
  private readonly options: JWTVerifyOptions;
  private readonly log = new QuietLog('BuyerTokens');

  constructor({ BUYER_JWT_SECRET, BUYER_JWKS_URL, BUYER_JWT_ISSUER, BUYER_JWT_AUDIENCE }: Config) {
    if (BUYER_JWT_SECRET) {
      const hmac = { name: 'HMAC', hash: 'SHA-256' };
      const secret = subtle.importKey('raw', Buffer.from(BUYER_JWT_SECRET), hmac, false, ['verify']);
      this.key = () => secret;
    }
    if (BUYER_JWKS_URL) this.key = this.published(BUYER_JWKS_URL);
    this.options = {
      algorithms: BUYER_JWT_SECRET ? ['HS256'] : ['RS256', 'ES256'],
      requiredClaims: ['exp', 'sub'],
      issuer: BUYER_JWT_ISSUER,
      audience: BUYER_JWT_AUDIENCE,
    };
  }

  get enabled(): boolean {
    return this.key !== undefined;
  }

  async buyerOf(token: string): Promise<string> {
    const { payload } = await jwtVerify(token, this.key!, this.options).catch((error: Error) => {
      throw error instanceof Problem
        ? error
        : new Problem('unauthorized', `The token is not valid: ${error.message}.`);
    });
    const buyerId = asId(payload.sub);
    if (buyerId === undefined) throw new Problem('unauthorized', `The token's sub ${ID_RULE}.`);
    return buyerId;
  }

  private published(url: URL): JWTVerifyGetKey {
    const keys = createRemoteJWKSet(url, { timeoutDuration: JWKS_TIMEOUT_MS });
    return (header, token) =>
      keys(header, token).catch((error: unknown) => {
        if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWKSMultipleMatchingKeys)
          throw error;
        // The buyer's token may be fine, so this is no 401.
        this.log.warn('Cannot fetch BUYER_JWKS_URL', error);
        throw Problem.busy('The keys that verify buyer tokens cannot be fetched.');
      });
  }
}
