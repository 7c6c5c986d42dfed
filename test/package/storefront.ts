// A user's storefront. The package check compiles it for Node and for a browser, against the installed package.
import { SeckillClient, SeckillError } from 'nest-seckill/client';

export async function buy(url: string) {
  const sale = new SeckillClient({ url });
  const watch = sale.watch('product001');
  // @ts-expect-error It is a number. If the package had no types, this line would compile.
  const quantity: string = (await watch.buy().finally(() => watch.close())).quantity;
  const error: unknown = await sale.getProduct('absent').catch((error: unknown) => error);
  return [quantity, error instanceof SeckillError && error.code];
}
