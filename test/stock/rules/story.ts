import type { Command } from '../../../src/stock/rules/commands.js';
import { StoredProduct, tell } from './stored-product.js';

/** A command and its answer in a few words, or a question about what is stored and its answer. */
export type Line = [atMs: number, step: Command | ((product: StoredProduct) => unknown), answer: unknown];

/** One test for each story. A command names an order by its number, as `#2`. */
export function testStories(stories: Record<string, Line[]>) {
  test.each(Object.entries(stories))('%s', (_, lines) => {
    const product = new StoredProduct();
    const answers = lines.map(([at, step]) =>
      typeof step === 'function' ? step(product) : tell(product.run([product.withRealOrderId(step)], at)[0]!),
    );
    expect(answers).toEqual(lines.map((line) => line[2]));
  });
}
