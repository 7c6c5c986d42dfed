import { SeckillClient, SeckillError } from '../client/index.js';
import { commandLine } from './installation.js';

/** A person is waiting, so a wrong address is reported within a second or two. */
const LIMITS = { maxTries: 4, tryTimeoutMs: 15_000, timeoutMs: 30_000 };

/** The client for one instance, with the shop's token. */
export class ShopClient extends SeckillClient {
  /** For the load generators, which write their own requests. */
  readonly headers: Record<string, string>;

  constructor(
    readonly url: string,
    token: string,
  ) {
    super({ url, token, ...LIMITS });
    this.headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  }
}

export const isUnknownProduct = (error: unknown): boolean =>
  error instanceof SeckillError && error.code === 'unknown_product';

/** An error's message for a terminal. One from the client also says what to do next. */
export function explain(error: unknown): string {
  if (!(error instanceof SeckillError) || !error.url)
    return error instanceof Error ? error.message : String(error);
  const { url, code, status, message, requestId, cause } = error;
  if (code === 'unauthorized') return `${url} refused the admin token. Give its ADMIN_TOKEN with --token.`;
  if (code === 'forbidden') return `${url} refused the token: ${message} Give its ADMIN_TOKEN with --token.`;
  if (requestId) {
    const advice = status >= 500 ? "\nCheck the instance's log and its store, then try again." : '';
    return `${url} answered with ${code}: ${message}${advice}`;
  }
  if (code !== 'busy' || cause === undefined) return message;
  return `${message} Check the URL, or start the demo in another terminal: ${commandLine('demo')}`;
}
