import { randomUUID } from 'node:crypto';
import { tmpdir } from 'node:os';
import { fileURLToPath } from 'node:url';
import { Child } from './child.js';
import { freePort } from './ports.js';
import { until } from './until.js';

export const ADMIN_TOKEN = 'test-admin-token-0123456789';
const MAIN = fileURLToPath(new URL('../../dist/main.js', import.meta.url));

export interface Call {
  /** An object is sent as JSON, a string as it is. */
  body?: unknown;
  token?: string;
  /** The Idempotency-Key. */
  key?: string;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface Answer {
  status: number;
  headers: Headers;
  body: any;
}

/** One process of the built service. */
export class Instance {
  child!: Child;

  private constructor(
    readonly port: number,
    private readonly env: Record<string, string>,
    private readonly main: string,
  ) {}

  /** Starts the process without waiting for it. */
  static async spawn(env: Record<string, string>, main = MAIN) {
    const instance = new Instance(await freePort(), env, main);
    instance.spawn();
    return instance;
  }

  static async start(env: Record<string, string>, main = MAIN) {
    const instance = await Instance.spawn(env, main);
    await instance.ready();
    return instance;
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  /** Starts it again on the same port. */
  async revive() {
    this.spawn();
    await this.ready();
  }

  async ready() {
    const settled = async () => !this.child.alive || (await this.call('GET', '/health/ready')).status === 200;
    await until(`${this.url} to be ready`, settled);
    if (!this.child.alive) throw new Error(`The instance exited:\n${this.child.output}`);
  }

  async call(
    method: string,
    path: string,
    { body, token, key, headers, signal }: Call = {},
  ): Promise<Answer> {
    const response = await fetch(this.url + path, {
      method,
      signal,
      body: body === undefined || typeof body === 'string' ? body : JSON.stringify(body),
      headers: {
        ...(body !== undefined && { 'content-type': 'application/json' }),
        ...(token !== undefined && { authorization: `Bearer ${token}` }),
        ...(key !== undefined && { 'idempotency-key': key }),
        ...headers,
      },
    });
    const text = await response.text();
    const json = response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: json ? JSON.parse(text) : text };
  }

  /** A call by the shop's back end. A restock needs a key, so it gets a new one unless `call` names its own. */
  shop(method: string, path: string, body?: unknown, call: Call = {}) {
    const key = path.endsWith('/restock') ? randomUUID() : undefined;
    return this.call(method, path, { token: ADMIN_TOKEN, body, key, ...call });
  }

  buy(body: Record<string, unknown>, call: Call = {}) {
    return this.call('POST', '/seckill', { body, ...call });
  }

  async stop() {
    await this.child.kill();
  }

  private spawn() {
    // Most tests are about the sale and not about who may call, so their buyers only give a name.
    const usual = { ADMIN_TOKEN, OPEN_SALE: 'true', WARM_UP: 'false' };
    const env = { PATH: process.env.PATH, PORT: `${this.port}`, ...usual, ...this.env };
    // Away from the checkout, so that a developer's .env has no say.
    this.child = new Child(process.execPath, [this.main], { env, cwd: tmpdir() });
  }
}
