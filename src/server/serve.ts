import 'reflect-metadata';
import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { AppModule } from './app.module.js';
import { loadConfig, type Config } from './config/config.js';
import { readEnvironment } from './config/environment.js';
import { createLogger } from './config/logger.js';
import { ServiceAdapter } from './http/service-adapter.js';
import { cacheValidationRules } from './http/validation-cache.js';
import { DocsController } from './openapi/docs.controller.js';
import { createDemoProduct } from './routes/demo-route.js';
import { StartupService } from '../stock/startup.service.js';
import { StockService } from '../stock/stock.service.js';
import { keepHeapWarm } from './warm-up/keep-heap-warm.js';
import { warmUp } from './warm-up/warm-up.js';

type OnStopSignal = (stop: () => void) => void;

/** Runs one instance from the environment until SIGTERM or SIGINT. */
export async function serve(onStopSignal: OnStopSignal): Promise<void> {
  try {
    await start(loadConfig(readEnvironment()), onStopSignal);
  } catch (error) {
    exitWith(error as Error);
  }
}

async function start(config: Config, onStopSignal: OnStopSignal): Promise<void> {
  cacheValidationRules();
  const http = new ServiceAdapter(config);
  const output = createLogger(config);
  const app = await NestFactory.create(AppModule.of(config), http, {
    logger: output,
    abortOnError: false,
  });
  app.get(DocsController).app = app;
  await app.init();
  await app.get(StartupService).start({
    afterOpen: async () => config.DEMO && createDemoProduct(app.get(StockService), config.DEMO_STOCK),
    onNewerFormat: exitWith,
  });
  if (config.WARM_UP) {
    await warmUp(app, output);
    keepHeapWarm();
  }
  await http.open();

  const logger = new Logger('Service');
  logger.log(`Listening on http://${config.HOST}:${config.PORT}`);
  if (config.OPEN_SALE && !config.BUYER_JWT_SECRET && !config.BUYER_JWKS_URL)
    logger.warn('The sale is open to anyone, under any buyerId, because OPEN_SALE or DEMO is on.');
  if (config.DEMO) logger.warn('DEMO is on: anyone can buy product001 through /deduct-stock.');

  const stop = (): void => {
    if (http.leaving) return;
    logger.log('Shutting down');
    http
      .drain()
      .then(() => app.close())
      .catch(exitWith);
  };
  onStopSignal(stop);
}

function exitWith(error: Error): never {
  console.error(error.message);
  process.exit(1);
}
