import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setFlagsFromString } from 'node:v8';
import { Worker } from 'node:worker_threads';
import type { INestApplication, LoggerService } from '@nestjs/common';
import { withTimeout } from '../../backends/timeout.js';
import { Config } from '../config/config.js';
import { recording } from '../monitoring/recording.js';
import type { Script } from './buyers.js';
import { PRIVATE_PORT } from './private-port.js';
import { RehearsalSale } from './rehearsal-sale.js';

/** The buyers stop after this long, even if they have not played their whole script. */
const PLAY_MS = 3500;
const LIMIT_MS = 4500;

/**
 * Sells to a made-up crowd through the application's own server, routes and guards, so that V8 has compiled
 * them before the first real buyer comes. Call it while the real port is closed: meanwhile the routes lead to
 * a sale in memory.
 */
export async function warmUp(app: INestApplication, logger: LoggerService): Promise<void> {
  const startedAt = Date.now();
  const server = app.getHttpServer() as Server;
  const config = app.get(Config);
  let sale: RehearsalSale | undefined;
  let buyers: Worker | undefined;
  // Warnings and errors still pass, since those are about the real servers.
  app.useLogger({ ...logger, log: () => undefined, debug: () => undefined });
  recording.enabled = false;
  try {
    sale = await RehearsalSale.open(app);
    await once(server.listen(PRIVATE_PORT), 'listening');
    const script: Script = {
      url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      endsAt: startedAt + PLAY_MS,
      adminToken: config.ADMIN_TOKEN,
      buyerTokens: sale.buyerTokens,
      productIds: sale.productIds,
    };
    // In a thread of their own, the buyers teach V8 nothing about the server's code.
    // Their heap would otherwise start as large as the server's. This affects only heaps made from now on.
    for (const bound of ['min', 'max']) setFlagsFromString(`--${bound}-semi-space-size=2`);
    buyers = new Worker(new URL('./buyers.js', import.meta.url), { workerData: script });
    await withTimeout(startedAt + LIMIT_MS - Date.now(), once(buyers, 'exit'), () => []);
  } catch (error) {
    logger.warn(
      `The warm-up failed, so the first sales will be slower: ${(error as Error).message}`,
      'WarmUp',
    );
  } finally {
    await buyers?.terminate();
    await new Promise((resolve) => server.close(resolve).closeAllConnections());
    await sale?.close();
    app.useLogger(logger);
    recording.enabled = true;
  }
}
