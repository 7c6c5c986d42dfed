import { once } from 'node:events';
import { loadConfig } from '../../server/config/config.js';
import { readEnvironment } from '../../server/config/environment.js';
import { Variables } from '../../server/config/variables.js';
import { commandLine, counted, figure } from '../wording.js';
import { watchForInterruption } from '../interruption.js';
import { localUrl, ShopClient } from '../shop-client.js';
import { announce, claimFolder, releaseFolder, savedSecret } from './folder.js';
import { anyFreePort, DemoInstance, requireFreePorts } from './instance.js';
import { OWN_POSTGRES } from './own-postgres.js';
import { OWN_REDIS } from './own-redis.js';
import { OwnStore, type StoreProgram } from './own-store.js';
import { welcome } from './welcome.js';
import type { ProductView } from '../../client/index.js';
import { DEMO_PRODUCT } from '../../contract/demo.js';

const STORE_PROGRAMS = { redis: OWN_REDIS, postgres: OWN_POSTGRES };
/** Through these, the demo would change something that is not its own. */
const SERVERS = ['STORE_URL', 'REDIS_URL', 'LOCK_URL', 'WEBHOOK_URL'];

export interface DemoOptions {
  store?: keyof typeof STORE_PROGRAMS;
  stock?: number;
  reset?: boolean;
  ports: [number, ...number[]];
}

export async function runDemo(options: DemoOptions): Promise<void> {
  const interrupted = watchForInterruption();
  const env = demoEnvironment(options);
  // The option goes before the environment, which may name a store of another kind.
  const program = options.store
    ? STORE_PROGRAMS[options.store]
    : env.STORE_URL || env.REDIS_URL
      ? undefined
      : OWN_REDIS;
  const demo = new Demo(env, program, options.store ? ['--store', options.store] : [], interrupted);
  claimFolder();
  try {
    await demo.start(options);
    await demo.untilOver();
  } catch (error) {
    if (!interrupted.aborted) throw error;
  } finally {
    await demo.stop();
    releaseFolder();
  }
  console.log(`The demo has stopped. To carry on with the same sale: ${commandLine('demo', ...demo.args)}`);
}

/** The demo sells to anyone, so it uses the servers that the environment names only with DEMO=true. */
function demoEnvironment({ store }: DemoOptions): Record<string, string> {
  const env = readEnvironment();
  const named = SERVERS.filter((name) => name in env);
  if (named.length === 0 || new Variables(env).flag('DEMO')) return env;
  if (store) return Object.fromEntries(Object.entries(env).filter(([name]) => !named.includes(name)));
  throw new Error(
    `The demo sells to anyone, so it does not use your ${named.join(' and ')} unasked.\n` +
      `To run the service itself: ${commandLine('serve')}\n` +
      `For a demo on servers of its own: ${commandLine('demo', '--store', 'redis')}\n` +
      'For a demo on yours, set DEMO=true.',
  );
}

class Demo {
  private store?: OwnStore;
  private instances: DemoInstance[] = [];
  private token = '';
  private stopping = false;

  constructor(
    private readonly env: Record<string, string>,
    /** Undefined if the store is the user's. */
    private readonly program: StoreProgram | undefined,
    /** What follows `demo` to run this one again. */
    readonly args: string[],
    private readonly interrupted: AbortSignal,
  ) {}

  async start({ stock, reset, ports }: DemoOptions): Promise<void> {
    this.token = this.env.ADMIN_TOKEN ?? savedSecret('token');
    const { program } = this;
    const storePort = await anyFreePort();
    const env = {
      LOG_FORMAT: 'pretty',
      SHUTDOWN_DELAY_MS: '0',
      ...this.env,
      ...(program && { STORE_URL: program.url(storePort) }),
      ADMIN_TOKEN: this.token,
      DEMO: 'true',
      ...(stock !== undefined && { DEMO_STOCK: `${stock}` }),
    };
    // Whatever can be refused is refused before --reset erases anything.
    const config = loadConfig(env);
    await requireFreePorts(ports, config.HOST);

    if (program) {
      program.requireInstalled();
      if (reset) program.eraseData();
      this.store = new OwnStore(program, storePort);
      await this.store.ready(this.interrupted);
    }
    const usesServers = SERVERS.some((name) => name in this.env);
    this.instances = ports.map((port) => new DemoInstance(port, env, usesServers));
    await Promise.all(this.instances.map((instance) => instance.ready(this.interrupted)));

    const shop = new ShopClient(localUrl(config.HOST, ports[0]), this.token);
    if (reset && !this.store) await remakeProduct(shop, config.DEMO_STOCK);
    const product = await readProduct(shop, stock, this.args);
    this.announce();
    console.log(
      welcome({
        product,
        instances: this.instances,
        token: this.env.ADMIN_TOKEN ? undefined : this.token,
        store: this.store ?? (this.env.STORE_URL ? 'STORE_URL' : 'REDIS_URL'),
        demoArgs: this.args,
        buyersNeedToken: Boolean(config.BUYER_JWT_SECRET ?? config.BUYER_JWKS_URL),
      }),
    );
  }

  /** Returns on an interruption, and fails once nothing can be sold any more. */
  async untilOver(): Promise<void> {
    if (this.interrupted.aborted) return;
    const { store } = this;
    const failure = await Promise.race([
      once(this.interrupted, 'abort').then(() => undefined),
      Promise.all(this.instances.map((instance) => this.outlive(instance))).then(
        () => 'Every instance has stopped.',
      ),
      ...(store
        ? [store.process.exited.then(() => `${store.program.name} has stopped. ${store.lastWords()}`)]
        : []),
    ]);
    if (failure)
      throw new Error(`${failure}\nTo carry on with the same sale: ${commandLine('demo', ...this.args)}`);
  }

  async stop(): Promise<void> {
    this.stopping = true;
    await Promise.all(this.instances.map((instance) => instance.process.stop()));
    await this.store?.process.stop();
  }

  /** Killing an instance to see the sale go on is a fair experiment, so the demo stays up. */
  private async outlive(instance: DemoInstance): Promise<void> {
    await instance.process.exited;
    if (this.stopping) return;
    this.instances = this.instances.filter((other) => other !== instance);
    this.announce();
    if (this.instances.length > 0) console.log(`${instance.url} has stopped. The sale goes on without it.`);
  }

  private announce(): void {
    announce({ urls: this.instances.map(({ url }) => url), token: this.token, storeUrl: this.store?.url });
  }
}

/** The reset for a store that is not the demo's own, where everything else must stay. */
async function remakeProduct(shop: ShopClient, stock: number): Promise<void> {
  await shop.deleteProduct(DEMO_PRODUCT, { force: true });
  await shop.createProduct(DEMO_PRODUCT, { stock, reopen: true });
}

/** Fails if an earlier run left it with another stock than the one asked for. */
export async function readProduct(
  shop: ShopClient,
  askedStock: number | undefined,
  demoArgs: string[],
): Promise<ProductView> {
  const product = await shop.getProduct(DEMO_PRODUCT);
  if (askedStock === undefined || askedStock === product.total) return product;
  throw new Error(
    `${DEMO_PRODUCT} is here from an earlier run, with ${counted(product.total, 'unit')} ` +
      `(${figure(product.sold)} sold). Leave out --stock to carry on with it, or erase it and start afresh: ` +
      commandLine('demo', ...demoArgs, '--reset', '--stock', `${askedStock}`),
  );
}
