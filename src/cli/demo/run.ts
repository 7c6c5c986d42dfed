import { once } from 'node:events';
import { loadConfig } from '../../config/config.js';
import { readEnvironment } from '../../config/environment.js';
import { commandLine } from '../installation.js';
import { watchForInterruption } from '../interruption.js';
import { ShopClient } from '../shop-client.js';
import { localUrl } from '../target.js';
import { announce, claimFolder, releaseFolder, savedToken } from './folder.js';
import { DemoInstance } from './instance.js';
import { eraseRedisData, OwnRedis, requireRedisServer } from './own-redis.js';
import { anyFreePort, requireFreePorts } from './ports.js';
import { readProduct, remakeProduct } from './product.js';
import { welcome } from './welcome.js';

export interface DemoOptions {
  stock?: number;
  reset?: boolean;
  ports: [number, ...number[]];
}

export async function runDemo(options: DemoOptions): Promise<void> {
  const interrupted = watchForInterruption();
  const demo = new Demo(readEnvironment(), interrupted);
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
  console.log(`The demo has stopped. To carry on with the same sale: ${commandLine('demo')}`);
}

class Demo {
  private redis?: OwnRedis;
  private instances: DemoInstance[] = [];
  private token = '';
  private stopping = false;

  constructor(
    private readonly env: Record<string, string>,
    private readonly interrupted: AbortSignal,
  ) {}

  async start({ stock, reset, ports }: DemoOptions): Promise<void> {
    this.token = this.env.ADMIN_TOKEN ?? savedToken();
    const redisPort = await anyFreePort();
    const env = {
      LOG_FORMAT: 'pretty',
      SHUTDOWN_DELAY_MS: '0',
      REDIS_URL: `redis://127.0.0.1:${redisPort}`,
      ...this.env,
      ADMIN_TOKEN: this.token,
      DEMO: 'true',
      ...(stock !== undefined && { DEMO_STOCK: `${stock}` }),
    };
    // Whatever can be refused is refused before --reset erases anything.
    const config = loadConfig(env);
    await requireFreePorts(ports, config.HOST);

    if (!this.env.STORE_URL && !this.env.REDIS_URL) {
      requireRedisServer();
      if (reset) eraseRedisData();
      this.redis = new OwnRedis(redisPort);
      await this.redis.ready(this.interrupted);
    }
    this.instances = ports.map((port) => new DemoInstance(port, env));
    await Promise.all(this.instances.map((instance) => instance.ready(this.interrupted)));

    const shop = new ShopClient(localUrl(config.HOST, ports[0]), this.token);
    if (reset && !this.redis) await remakeProduct(shop, config.DEMO_STOCK);
    const product = await readProduct(shop, stock);
    this.announce();
    console.log(
      welcome({
        product,
        instances: this.instances,
        token: this.env.ADMIN_TOKEN ? undefined : this.token,
        redisUrl: this.redis?.url,
        buyersNeedToken: Boolean(config.BUYER_JWT_SECRET ?? config.BUYER_JWKS_URL),
      }),
    );
  }

  /** Returns on an interruption, and fails once nothing can be sold any more. */
  async untilOver(): Promise<void> {
    if (this.interrupted.aborted) return;
    const { redis } = this;
    const failure = await Promise.race([
      once(this.interrupted, 'abort').then(() => undefined),
      Promise.all(this.instances.map((instance) => this.outlive(instance))).then(
        () => 'Every instance has stopped.',
      ),
      ...(redis ? [redis.process.exited.then(() => `Redis has stopped. ${redis.lastWords()}`)] : []),
    ]);
    if (failure) throw new Error(`${failure}\nTo carry on with the same sale: ${commandLine('demo')}`);
  }

  async stop(): Promise<void> {
    this.stopping = true;
    await Promise.all(this.instances.map((instance) => instance.process.stop()));
    await this.redis?.process.stop();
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
    announce({ urls: this.instances.map(({ url }) => url), token: this.token, redisUrl: this.redis?.url });
  }
}
