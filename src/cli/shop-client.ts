import { commandLine } from './installation.js';

export interface Product {
  id: string;
  total: number;
  available: number;
  held: number;
  sold: number;
}

interface Page<Item> {
  items: Item[];
  next: string | null;
}

interface CallOptions {
  body?: object;
  timeoutMs?: number;
}

const TIMEOUT_MS = 30_000;
const PAGE_SIZE = 1000;

export const productPath = (id: string): string => `/products/${encodeURIComponent(id)}`;

/** The service's own refusal of a call. */
class Refusal extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const isUnknownProduct = (error: unknown): boolean =>
  error instanceof Refusal && error.code === 'unknown_product';

/** Calls one instance as the shop's back end. Its errors say what to do next. */
export class ShopClient {
  readonly headers: Record<string, string>;

  constructor(
    readonly url: string,
    token: string,
  ) {
    this.headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  }

  async call<Body>(method: string, path: string, options: CallOptions = {}): Promise<Body> {
    const { status, text } = await this.send(method, path, options);
    const body = status === 204 ? {} : parseObject(text);
    if (body && status < 300) return body as Body;

    const { code, detail } = (body ?? {}) as { code?: unknown; detail?: string };
    if (typeof code !== 'string' || code === 'not_found') {
      throw new Error(
        `${this.url} answered ${method} ${path} with ${status}, and not as a seckill instance does. ` +
          'Check that the URL leads to one that is running.',
      );
    }
    if (status === 401 || status === 403) {
      throw new Refusal(code, `${this.url} refused the admin token. Give its ADMIN_TOKEN with --token.`);
    }
    const advice = status >= 500 ? "\nCheck the instance's log and its Redis, then try again." : '';
    throw new Refusal(code, `${this.url} answered ${method} ${path} with ${code}: ${detail}${advice}`);
  }

  async *list<Item>(path: string): AsyncGenerator<Item> {
    const query = new URLSearchParams({ limit: `${PAGE_SIZE}` });
    for (;;) {
      const { items, next } = await this.call<Page<Item>>('GET', `${path}?${query.toString()}`);
      yield* items;
      if (next === null) return;
      query.set('cursor', next);
    }
  }

  private async send(
    method: string,
    path: string,
    { body, timeoutMs = TIMEOUT_MS }: CallOptions,
  ): Promise<{ status: number; text: string }> {
    try {
      const response = await fetch(this.url + path, {
        method,
        headers: this.headers,
        body: JSON.stringify(body),
        redirect: 'manual',
        signal: AbortSignal.timeout(timeoutMs),
      });
      return { status: response.status, text: await response.text() };
    } catch (error) {
      const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
      const reason = cause?.code ?? cause?.message ?? `waited ${timeoutMs / 1000} s`;
      throw new Error(
        `No answer from ${this.url} (${reason}). ` +
          `Check the URL, or start the demo in another terminal: ${commandLine('demo')}`,
        { cause: error },
      );
    }
  }
}

/** Undefined for what a balancer or another program may send in place of JSON. */
export function parseObject(text: string): object | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === 'object' && value !== null ? value : undefined;
  } catch {
    return undefined;
  }
}
