// Prints how LockExceptionFilter answers on Fastify.
import { Controller, Get } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { LockExceptionFilter, LockTimeoutError } from 'nest-seckill-lock';

class Busy {
  get() {
    throw new LockTimeoutError('key', 0);
  }
}
Get()(Busy.prototype, 'get', Object.getOwnPropertyDescriptor(Busy.prototype, 'get'));
Controller()(Busy);

const app = await NestFactory.create({ module: class {}, controllers: [Busy] }, new FastifyAdapter(), {
  logger: false,
});
await app.useGlobalFilters(new LockExceptionFilter()).init();
const { statusCode, headers } = await app.inject({ url: '/' });
console.log(JSON.stringify([statusCode, headers['retry-after']]));
await app.close();
