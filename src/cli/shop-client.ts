// Finds the instances that a command is for, calls them with the shop's token, and explains their errors.
import { isIPv6 } from 'node:net';
import { Option } from 'commander';
import { SeckillClient, SeckillError } from '../client/index.js';
import { readEnvironment } from '../server/config/environment.js';
import { baseUrl } from './arguments.js';
import { runningDemo } from './demo/folder.js';
import { commandLine } from './wording.js';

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

export type Instances = [ShopClient, ...ShopClient[]];

export const urlOption = new Option(
  '--url <url>',
  "an instance (default: the running demo's, else HOST and PORT)",
);

export const tokenOption = new Option(
  '--token <token>',
  "the admin token (default: the running demo's, else ADMIN_TOKEN)",
);

/** Where this machine reaches an instance that listens on `host`. */
export function localUrl(host = '127.0.0.1', port: number | string = 8888): string {
  if (host === '0.0.0.0' || host === '::') return `http://127.0.0.1:${port}`;
  return `http://${isIPv6(host) ? `[${host}]` : host}:${port}`;
}

/** The instances that were named, else those of the demo running here, else the environment's one. */
export function findInstances(named: string[], givenToken: string | undefined): Instances {
  const env = readEnvironment();
  const demo = runningDemo();
  const demoUrls = demo?.urls ?? [];
  const found = [named, demoUrls].find((list) => list.length > 0) ?? [localUrl(env.HOST, env.PORT)];
  const urls = found.map(baseUrl);

  const isDemo = urls.some((url) => demoUrls.includes(url.replace('//localhost:', '//127.0.0.1:')));
  const token = givenToken?.trim() || (isDemo ? demo?.token : (env.ADMIN_TOKEN ?? demo?.token));
  if (!token) {
    throw new Error(
      named.length > 0
        ? "The admin token is missing. Give the instance's ADMIN_TOKEN with --token, or set it here."
        : `No demo is running in this folder. Start one in another terminal (${commandLine('demo')}), ` +
            "or give an instance's URL and --token.",
    );
  }
  if (/[^ -~]/.test(token)) throw new Error('The admin token must be printable ASCII. Copy it again.');
  return urls.map((url) => new ShopClient(url, token)) as Instances;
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
