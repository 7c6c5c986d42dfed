// One instance of a peer. Arguments: the HTTP stack, the seller, the port and the URL of its store.
import 'reflect-metadata';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { Body, Controller, Module, Post } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { TunedAdapter } from '../../src/server/speed/tuned-adapter.js';
import { SELLERS } from './sellers.js';

export type Stack = 'stock' | 'tuned' | 'bare';
export type SellerName = keyof typeof SELLERS;

const [stack, seller, port, storeUrl] = process.argv.slice(2) as [Stack, SellerName, string, string];
const sell = SELLERS[seller](storeUrl);

@Controller()
class SaleController {
  @Post('seckill')
  seckill(@Body() body: { productId: string }): Promise<object> {
    return sell(body.productId);
  }
}

@Module({ controllers: [SaleController] })
class SaleModule {}

if (stack === 'bare') {
  const server = createServer((_request, response) => {
    response.writeHead(201, { 'Content-Type': 'application/json', 'Content-Length': 2 }).end('{}');
  });
  server.listen(Number(port), '127.0.0.1', () => console.log('Ready'));
} else {
  const adapter = stack === 'tuned' ? new TunedAdapter() : new ExpressAdapter();
  const app = await NestFactory.create(SaleModule, adapter, { logger: ['error'] });
  // The service's own keep-alive and backlog, so that a crowd reaches a peer as easily as it reaches the service.
  const server: Server = app.getHttpServer();
  server.keepAliveTimeout = 75_000;
  await app.init();
  await once(server.listen({ port: Number(port), host: '127.0.0.1', backlog: 20_000 }), 'listening');
  console.log('Ready');
}
