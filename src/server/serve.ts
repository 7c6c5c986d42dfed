import 'reflect-metadata';
import cluster from 'node:cluster';
import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { loadConfig, type Config } from './config/config.js';
import { readEnvironment } from './config/environment.js';
import { createLogger } from './config/logger.js';
import { ServiceAdapter } from './http/service-adapter.js';
import { DocsController } from './openapi/docs.controller.js';
import { createDemoProduct } from './routes/demo-route.js';
import { StartupService } from '../stock/startup.service.js';
import { StockService } from '../stock/stock.service.js';
import { cacheValidationRules } from './speed/validation-cache.js';
import { warmUp } from './speed/warm-up.js';

/** Starts one instance from the environment, and gives the function that stops it. */
export async function serve(): Promise<() => void> {
  try {
    return await start(loadConfig(readEnvironment()));
  } catch (error) {
    exitWith(error as Error);
  }
}

async function start(config: Config): Promise<() => void> {
  const http = new ServiceAdapter(config);
  const output = createLogger(config);
  const app = await NestFactory.create(AppModule.of(config), http, {
    logger: output,
    abortOnError: false,
  });
  app.get(DocsController).app = app;
  await app.init();
  cacheValidationRules();
  await app.get(StartupService).start({
    afterOpen: async () => config.DEMO && createDemoProduct(app.get(StockService), config.DEMO_STOCK),
    onNewerFormat: exitWith,
  });
  await warmUp(config, output);
  await http.open();

  const logger = new Logger('Service');
  logger.log(`Listening on http://${config.HOST}:${config.PORT}`);
  if (config.OPEN_SALE && !config.BUYER_JWT_SECRET && !config.BUYER_JWKS_URL)
    logger.warn('The sale is open to anyone, under any buyerId, because OPEN_SALE or DEMO is on.');
  if (config.DEMO) logger.warn('DEMO is on: anyone can buy product001 through /deduct-stock.');

  return () => {
    if (http.leaving) return;
    logger.log('Shutting down');
    http
      .drain()
      .then(() => app.close())
      // Under PM2, the channel to the process manager would keep the process alive.
      .then(() => cluster.worker?.disconnect())
      .catch(exitWith);
  };
}

function exitWith(error: Error): never {
  console.error(error.message);
  process.exit(1);
}
