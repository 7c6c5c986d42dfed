import { invalidRequest, SeckillError } from '../contract/errors.js';

/** When a call gives up. Each can be set for the client, and again for one call. */
export interface Limits {
  /** For the whole call, with its tries and the waits between them. The default is 30 s. */
  timeoutMs?: number;
  /** For one try, after which the next instance is tried. The default is 10 s. */
  tryTimeoutMs?: number;
  /** The default is as many as fit in `timeoutMs`. */
  maxTries?: number;
}

/** The last argument of every method. */
export interface CallOptions extends Limits {
  signal?: AbortSignal;
}

type Token = string | null | undefined;

export interface SeckillClientOptions extends Limits {
  /** An instance or a balancer. Given several, the client keeps to one, and moves on when that one fails. */
  url: string | URL | readonly (string | URL)[];
  /** The shop's token or a buyer's. A function is called before each try. */
  token?: Token | (() => Token | Promise<Token>);
  /** Used in place of the global `fetch`. */
  fetch?: (url: string, init: RequestInit) => Promise<Response>;
}

const DEFAULT_LIMITS: Required<Limits> = { timeoutMs: 30_000, tryTimeoutMs: 10_000, maxTries: Infinity };

/** Takes each limit from the first source that sets it. */
export function readLimits(...sources: (Limits | undefined)[]): Required<Limits> {
  const limits = { ...DEFAULT_LIMITS };
  for (const name of Object.keys(limits) as (keyof Limits)[]) {
    const value = sources.find((source) => source?.[name] !== undefined)?.[name] ?? limits[name];
    if (typeof value !== 'number' || !(value > 0)) throw invalidRequest(`${name} must be a number above 0.`);
    limits[name] = value;
  }
  return limits;
}

/** The base URLs, with no slash at the end. In a browser they may be relative to the page. */
export function readUrls(given: SeckillClientOptions['url']): string[] {
  const urls = [given].flat().map((text) => {
    const url = text ? parseUrl(text) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search) {
      throw invalidRequest('url must be like http://127.0.0.1:8888, with no password and no query.');
    }
    return url.origin + url.pathname.replace(/\/+$/, '');
  });
  if (urls.length === 0) throw invalidRequest('url must name at least one instance.');
  return urls;
}

// Safari has URL.canParse only from version 17.
function parseUrl(text: string | URL): URL | undefined {
  try {
    return new URL(text, (globalThis as { location?: { href: string } }).location?.href);
  } catch {
    return undefined;
  }
}

export async function currentToken(token: SeckillClientOptions['token']): Promise<Token> {
  try {
    return typeof token === 'function' ? await token() : token;
  } catch (cause) {
    if (cause instanceof SeckillError) throw cause;
    throw new SeckillError('unauthorized', `The token function failed: ${String(cause)}`, undefined, {
      cause,
    });
  }
}
