import { randomUUID } from 'node:crypto';
import { hasSubscribers } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Worker } from 'node:worker_threads';
import { Logger, Module, type INestApplication, type LoggerService } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { StartupService } from '../../stock/startup.service.js';
import { saleModules } from '../app.module.js';
import { loadConfig, type Config } from '../config/config.js';
import { ServiceAdapter } from '../http/service-adapter.js';
import { AnswerMeter } from '../monitoring/answer-meter.js';
import { WARM_UP_PREFIX } from '../monitoring/product-lock.js';
import type { Script } from './warm-up-buyers.js';

/** The buyers start no further wave after this long, even if they have not played their whole script. */
const PLAY_MS = 3500;
/** V8 compiles for the very objects that it has seen, up to four kinds. After five applications, its code fits any. */
const COPIES = 5;
/** Without `exclusive`, the workers of node:cluster would all share one port. */
const PRIVATE_PORT = { port: 0, host: '127.0.0.1', exclusive: true };

@Module({ providers: [AnswerMeter] })
class WarmUpModule {}

/**
 * Sells to a made-up crowd, so that V8 has compiled the routes before the first real buyer comes. The crowd buys
 * from copies of the application, which keep everything in memory and are never told where the real servers are.
 */
export async function warmUp(real: Config, logger: LoggerService): Promise<void> {
  if (real.WARM_UP === false) return;
  if (real.WARM_UP === undefined && isHttpWatched()) {
    const message = 'The warm-up is skipped, since the monitoring agent would report its purchases.';
    return void logger.log(`${message} WARM_UP=true makes the first sales faster all the same.`, 'WarmUp');
  }
  const endsAt = Date.now() + PLAY_MS;
  const config = configOfCopy(real);
  const copies: INestApplication[] = [];
  // Warnings and errors still pass, since the real application is running too.
  Logger.overrideLogger({
    ...logger,
    log: () => undefined,
    debug: () => undefined,
    verbose: () => undefined,
  });
  try {
    while (copies.length < COPIES) copies.push(await startCopy(config));
    const script: Script = {
      ports: copies.map((copy) => ((copy.getHttpServer() as Server).address() as AddressInfo).port),
      endsAt,
      adminToken: config.ADMIN_TOKEN,
      jwtSecret: config.BUYER_JWT_SECRET,
      prefix: WARM_UP_PREFIX,
    };
    // In a thread of their own, the buyers teach V8 nothing about the server's code. It preloads no agent.
    const options = { workerData: script, execArgv: [], env: {} };
    await once(new Worker(new URL('./warm-up-buyers.js', import.meta.url), options), 'exit');
    const orders = copies.reduce(
      (sum, copy) => sum + (copy.get(AnswerMeter).purchasesByCode.get('ok') ?? 0),
      0,
    );
    logger.log(`Warmed up with ${orders} orders in memory`, 'WarmUp');
  } catch (error) {
    logger.warn(
      `The warm-up failed, so the first sales will be slower: ${(error as Error).message}`,
      'WarmUp',
    );
  } finally {
    for (const copy of copies) await copy.close();
    Logger.overrideLogger(logger);
  }
}

/** Monitoring agents see requests by wrapping the server's `emit`, or through Node's channel. */
function isHttpWatched(): boolean {
  return Object.hasOwn(Server.prototype, 'emit') || hasSubscribers('http.server.request.start');
}

/** Of the real settings it takes only those that choose which code a request runs: no address and no secret. */
function configOfCopy(real: Config): Config {
  const inMemory = loadConfig({
    STORE_URL: 'memory:',
    OPEN_SALE: 'true',
    ADMIN_TOKEN: randomUUID(),
    ...((real.BUYER_JWT_SECRET ?? real.BUYER_JWKS_URL) && { BUYER_JWT_SECRET: randomUUID() }),
  });
  const { CORS_ORIGINS, TRUST_PROXY } = real;
  // The limit is checked if it is on, but these few buyers never reach it.
  const RATE_LIMIT_PER_MINUTE = real.RATE_LIMIT_PER_MINUTE && 1e9;
  // A spread would give the object another shape in V8 than the real settings have.
  return Object.assign(inMemory, { CORS_ORIGINS, TRUST_PROXY, RATE_LIMIT_PER_MINUTE });
}

async function startCopy(config: Config): Promise<INestApplication> {
  const module = { module: WarmUpModule, imports: saleModules(config) };
  const copy = await NestFactory.create(module, new ServiceAdapter(config), { abortOnError: false });
  await copy.init();
  await copy.get(StartupService).start();
  await once(copy.getHttpServer().listen(PRIVATE_PORT), 'listening');
  return copy;
}
