import { setTimeout as sleep } from 'node:timers/promises';
import { createRemoteJWKSet, decodeProtectedHeader, errors, jwtVerify } from 'jose';
import type { JWTPayload, JWTVerifyOptions } from 'jose';
import { withTimeout } from '../../backends/timeout.js';
import { busy } from '../../contract/errors.js';
import { ThrottledLogger } from '../../backends/throttled-logger.js';

const FETCH_TIMEOUT_MS = 3000;
/** However many tokens name an unknown key, fetches are at least this far apart. */
const FETCH_GAP_MS = 1000;
const REFRESH_MS = 60_000;
/** After this long with no fetch, a key may have been withdrawn unseen. */
const MAX_AGE_MS = 24 * 3600_000;
const MAX_WAITING = 10_000;

/** The keys published at BUYER_JWKS_URL. They are refreshed in the background, and kept for a day while that fails. */
export class SigningKeys {
  private readonly keys: ReturnType<typeof createRemoteJWKSet>;
  private readonly logger = new ThrottledLogger('BuyerTokens');
  private validUntil = 0;
  private timer: NodeJS.Timeout | undefined;
  /** Ends when the next fetch may begin. */
  private gap: Promise<unknown> = Promise.resolve();
  private nextFetch: Promise<boolean> | undefined;
  private waiting = 0;

  constructor(
    url: URL,
    private readonly refreshMs = REFRESH_MS,
    private readonly maxAgeMs = MAX_AGE_MS,
  ) {
    // With these, jose never fetches by itself once it has keys.
    const never = { cacheMaxAge: Infinity, cooldownDuration: Infinity };
    this.keys = createRemoteJWKSet(url, { timeoutDuration: FETCH_TIMEOUT_MS, ...never });
  }

  /** Resolves after the first fetch, whether or not it worked. */
  async start(): Promise<void> {
    this.timer = setInterval(() => void this.refresh(), this.refreshMs).unref();
    await this.refresh();
  }

  stop(): void {
    clearInterval(this.timer);
  }

  /** A token of an unknown key is refused only once a fetch has shown that the key is not a new one. */
  async verify(token: string, options: JWTVerifyOptions): Promise<JWTPayload> {
    const { kid } = decodeProtectedHeader(token);
    try {
      if (performance.now() < this.validUntil) return await this.verifyWithKnownKeys(token, options);
    } catch (error) {
      const fitsNoKey = error instanceof errors.JWSSignatureVerificationFailed && kid === undefined;
      if (!fitsNoKey && !(error instanceof errors.JWKSNoMatchingKey)) throw error;
    }
    await this.awaitFreshKeys();
    return await this.verifyWithKnownKeys(token, options);
  }

  private async verifyWithKnownKeys(token: string, options: JWTVerifyOptions): Promise<JWTPayload> {
    try {
      return (await jwtVerify(token, this.keys, options)).payload;
    } catch (error) {
      if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
      // During a rotation, a token with no `kid` may belong to any of several keys.
      for await (const key of error) {
        const verified = await jwtVerify(token, key, options).catch((cause: unknown) => {
          if (!(cause instanceof errors.JWSSignatureVerificationFailed)) throw cause;
        });
        if (verified) return verified.payload;
      }
      throw new errors.JWSSignatureVerificationFailed();
    }
  }

  private async awaitFreshKeys(): Promise<void> {
    const fetched =
      ++this.waiting <= MAX_WAITING &&
      (await withTimeout(FETCH_GAP_MS + FETCH_TIMEOUT_MS, this.refresh(), () => false));
    this.waiting--;
    // The buyer's token may be fine, so this is no 401.
    if (!fetched) throw busy('The key that verifies this token cannot be fetched yet.');
  }

  /** Whether the next fetch worked. One that has already begun does not count: it may predate a new key. */
  private refresh(): Promise<boolean> {
    return (this.nextFetch ??= this.gap.then(() => {
      this.nextFetch = undefined;
      const fetched = this.fetch();
      this.gap = Promise.all([fetched, sleep(FETCH_GAP_MS, undefined, { ref: false })]);
      return fetched;
    }));
  }

  private async fetch(): Promise<boolean> {
    try {
      await this.keys.reload();
      this.validUntil = performance.now() + this.maxAgeMs;
      return true;
    } catch (error) {
      this.logger.warn('Cannot fetch BUYER_JWKS_URL', error, {
        keepsEarlierKeys: performance.now() < this.validUntil,
      });
      return false;
    }
  }
}
