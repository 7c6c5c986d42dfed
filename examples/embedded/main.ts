import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { StockModule, StockService } from 'nest-seckill/stock';
import { DropController } from './drop.controller.js';

@Module({
  imports: [StockModule.forRoot({ storeUrl: process.env.STORE_URL ?? 'memory:' })],
  controllers: [DropController],
})
class AppModule {}

const app = await NestFactory.create(AppModule);
await app.enableShutdownHooks().init();
// Repeating this changes nothing, so every instance may do it at every start.
await app.get(StockService).createProduct('shoe', { stock: 2, perBuyerLimit: 1 });
await app.listen(process.env.PORT ?? 3000, '127.0.0.1');
console.log(`Selling at ${await app.getUrl()}/drops/shoe`);
