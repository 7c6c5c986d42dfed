// A Fastify application that uses the built module, and prints what that did to it. It must then exit by itself.
import { createRequire } from 'node:module';
import { cachedDataVersionTag } from 'node:v8';
import { Controller, Inject, Module, Post } from '@nestjs/common';
import { NestFactory, type ApplicationConfig } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import type { StockService as Stock } from 'nest-seckill/stock';

const processState = () => ({
  // The tag changes with V8's flags.
  flags: [cachedDataVersionTag(), process.execArgv, Error.stackTraceLimit],
  listeners: process.eventNames().map((name) => [String(name), process.listenerCount(name as 'exit')]),
  variables: Object.keys(process.env),
});

const variablesRead = new Set<string>();
process.env = new Proxy(process.env, {
  get(variables, name: string) {
    const reader = new Error().stack!.split('\n')[2]!;
    if (!/node_modules|node:/.test(reader)) variablesRead.add(name);
    return variables[name];
  },
});
void process.env.READ_BY_THE_HOST;

const routes: string[] = [];
const adapter = new FastifyAdapter();
adapter.getInstance().addHook('onRoute', ({ method, url }) => void routes.push(`${String(method)} ${url}`));
const before = processState();
const { StockModule, StockService } = await import('nest-seckill/stock');

@Controller()
class HostController {
  constructor(@Inject(StockService) private readonly stock: Stock) {}

  @Post('buy')
  buy() {
    return this.stock.purchase({ productId: 'fast' }).then(
      ({ order }) => order.status,
      ({ code }) => code,
    );
  }
}

@Module({ imports: [StockModule.forRoot({ storeUrl: process.argv[2]! })], controllers: [HostController] })
class HostModule {}

const app = await NestFactory.create(HostModule, adapter, { logger: false, abortOnError: false });
await app.listen(0, '127.0.0.1');
await app.get(StockService).createProduct('fast', { stock: 1, holdSeconds: 600 });
const buy = async () => (await fetch(`${await app.getUrl()}/buy`, { method: 'POST' })).text();
const outcomes = [await buy(), await buy()];
const during = processState();
const config = Reflect.get(app, 'config') as ApplicationConfig;
const enhancers = [
  config.getGlobalGuards(),
  config.getGlobalPipes(),
  config.getGlobalFilters(),
  config.getGlobalInterceptors(),
].flat().length;
await app.close();

const files = Object.keys(createRequire(import.meta.url).cache);
const packages = [...new Set(files.map((path) => /.*node_modules\/([^/]+)/.exec(path)?.[1]))];
console.log(
  JSON.stringify({
    outcomes,
    routes,
    enhancers,
    before,
    during,
    variablesRead: [...variablesRead],
    packages,
  }),
);
