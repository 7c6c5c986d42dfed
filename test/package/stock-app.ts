// A user's application that embeds the sale. The package check compiles it against the installed package.
import { NestFactory } from '@nestjs/core';
import { LockService } from 'nest-seckill/lock';
import { SeckillError, StockModule, StockService } from 'nest-seckill/stock';

async function main() {
  const root = { module: class {}, imports: [StockModule.forRoot({ storeUrl: 'memory:' })] };
  const app = await NestFactory.createApplicationContext(root, { logger: false, abortOnError: false });
  const stock = app.get(StockService);
  await stock.createProduct('shoe', { stock: 1 });
  // @ts-expect-error It is a number. If the package had no types, this line would compile.
  const remaining: string = (await stock.purchase({ productId: 'shoe' })).remaining;
  const error: unknown = await stock.purchase({ productId: 'shoe' }).catch((error: unknown) => error);
  await app.close();

  const locks = await LockService.create({ url: 'memory:' });
  // @ts-expect-error So is a token.
  const token: string = await locks.withLock('key', (lease) => lease.token);
  await locks.close();
  console.log(JSON.stringify([remaining, error instanceof SeckillError && error.code, typeof token]));
}

void main();
