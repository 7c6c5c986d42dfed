import { Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { createVerifier, TokenError } from 'fast-jwt';
import { Config } from '../config/config.js';
import { SeckillError } from '../../contract/errors.js';
import { ThrottledLogger } from '../../backends/throttled-logger.js';
import { asId, ID_RULE } from '../../stock/input/fields.js';
import { SigningKeys } from './signing-keys.js';

/** How far the signer's clock may be from ours, for `exp` and `nbf`. */
const CLOCK_TOLERANCE_SECONDS = 5;

const ASYMMETRIC_ALGORITHMS = [
  ...['RS', 'PS', 'ES'].flatMap((family) => [256, 384, 512].map((bits) => `${family}${bits}`)),
  'EdDSA',
  'Ed25519',
];

export type Claims = Readonly<Record<string, unknown>>;

/** Gives the claims of a valid token, and throws for any other. */
type Verifier = (token: string) => Claims | Promise<Claims>;

/** Verifies the JWTs that the shop signs for its buyers. */
@Injectable()
export class BuyerTokens implements OnModuleInit, OnModuleDestroy {
  private readonly verify: Verifier | undefined;
  private readonly keys: SigningKeys | undefined;
  private readonly audience: string | undefined;
  private readonly allowsAnonymous: boolean;
  private readonly logger = new ThrottledLogger('BuyerTokens');

  constructor(config: Config) {
    const { BUYER_JWT_SECRET, BUYER_JWT_SECRET_PREVIOUS, BUYER_JWKS_URL } = config;
    const issuer = config.BUYER_JWT_ISSUER === '*' ? undefined : config.BUYER_JWT_ISSUER;
    const requiredClaims = ['exp', 'sub', ...(issuer ? ['iss'] : [])];
    this.audience = config.BUYER_JWT_AUDIENCE === '*' ? undefined : config.BUYER_JWT_AUDIENCE;
    this.allowsAnonymous = config.BUYER_JWT_ALLOW_ANONYMOUS;
    if (BUYER_JWT_SECRET) {
      // Not jose: WebCrypto sends each HMAC to the thread pool, which costs more than the rest of a purchase.
      const verifierOf = (key: string): Verifier =>
        createVerifier({
          key,
          algorithms: ['HS256'],
          requiredClaims,
          allowedIss: issuer,
          clockTolerance: CLOCK_TOLERANCE_SECONDS * 1000,
        });
      this.verify = verifierOf(BUYER_JWT_SECRET);
      if (BUYER_JWT_SECRET_PREVIOUS)
        this.verify = this.withPrevious(this.verify, verifierOf(BUYER_JWT_SECRET_PREVIOUS));
    }
    if (BUYER_JWKS_URL) {
      const keys = (this.keys = new SigningKeys(BUYER_JWKS_URL));
      const options = { requiredClaims, issuer, clockTolerance: CLOCK_TOLERANCE_SECONDS };
      this.verify = (token) => keys.verify(token, { algorithms: ASYMMETRIC_ALGORITHMS, ...options });
    }
  }

  async onModuleInit(): Promise<void> {
    await this.keys?.start();
  }

  onModuleDestroy(): void {
    this.keys?.stop();
  }

  get enabled(): boolean {
    return this.verify !== undefined;
  }

  async buyerOf(token: string): Promise<{ role: 'buyer'; buyerId: string; claims: Claims }> {
    let claims: Claims;
    try {
      claims = await this.verify!(token);
    } catch (error) {
      if (error instanceof SeckillError) throw error;
      const cause = (error as Error).message.replace(/\.$/, '');
      throw new SeckillError('unauthorized', `The token is not valid: ${cause}.`);
    }
    // Cognito's access tokens name the application in client_id, and have no aud.
    if (this.audience && ![claims.aud ?? claims.client_id].flat().includes(this.audience))
      throw new SeckillError('unauthorized', "The token's aud is not BUYER_JWT_AUDIENCE.");
    if (!this.allowsAnonymous && isAnonymous(claims)) {
      const cure = 'Sign in with an account, unless the shop sets BUYER_JWT_ALLOW_ANONYMOUS=true.';
      throw new SeckillError('unauthorized', `An anonymous sign-in would pass every limit. ${cure}`);
    }
    const buyerId = asId(claims.sub);
    if (buyerId === undefined) throw new SeckillError('unauthorized', `The token's sub ${ID_RULE}.`);
    return { role: 'buyer', buyerId, claims };
  }

  private withPrevious(current: Verifier, previous: Verifier): Verifier {
    return (token) => {
      try {
        return current(token);
      } catch (error) {
        if ((error as TokenError).code !== TokenError.codes.invalidSignature) throw error;
        const claims = previous(token);
        this.logger.warn('A previous secret is still in use', 'BUYER_JWT_SECRET_PREVIOUS');
        return claims;
      }
    };
  }
}

/** Supabase, Firebase and Cognito's identity pools give anyone who asks a new `sub`, and mark it so. */
function isAnonymous({ is_anonymous, firebase, amr }: Claims): boolean {
  const provider = (firebase as Claims | null | undefined)?.sign_in_provider;
  return (
    is_anonymous === true ||
    provider === 'anonymous' ||
    (Array.isArray(amr) && amr.includes('unauthenticated'))
  );
}
