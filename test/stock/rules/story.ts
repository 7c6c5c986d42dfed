import type { Command } from '../../../src/stock/rules/commands.js';
import { StoredProduct, tell } from './stored-product.js';

/** A command and its answer in a few words, or a question about what is stored and its answer. */
export type Line = [
  atMs: number,
  step: Command | ((product: StoredProduct, at: number) => unknown),
  answer: unknown,
];

/** A step that is answered with the code, the facts and the words of this command's refusal. */
export const refusalOf = (command: Command) => (product: StoredProduct, at: number) =>
  product.run([product.withRealOrderId(command)], at)[0];

export const saying = (code: string, words: RegExp) =>
  expect.objectContaining({ code, detail: expect.stringMatching(words) }) as unknown;

export const statuses = (product: StoredProduct) => product.view()!.orders.map(({ status }) => status);
export const buyers = (product: StoredProduct) => product.view()!.orders.map(({ buyerId }) => buyerId);
export const amounts = (product: StoredProduct) => product.view()!.orders.map(({ amount }) => amount);
export const waiting = (product: StoredProduct) => product.view()!.waiting;

/** One test for each story, which ends with an audit. A command names an order by its number, as `#2`. */
export function testStories(stories: Record<string, Line[]>, { sendsWebhooks = false } = {}) {
  test.each(Object.entries(stories))('%s', async (_, lines) => {
    const product = Object.assign(new StoredProduct(), { sendsWebhooks });
    const answers = lines.map(([at, step]) =>
      typeof step === 'function'
        ? step(product, at)
        : tell(product.run([product.withRealOrderId(step)], at)[0]!),
    );
    expect(answers).toEqual(lines.map((line) => line[2]));
    expect(product.stored.product ? await product.problems() : []).toEqual([]);
  });
}
