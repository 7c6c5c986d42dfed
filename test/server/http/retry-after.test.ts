import { RetryAfter } from '../../../src/server/http/problem.filter.js';

const refuse = (retryAfter: RetryAfter, callers: number, atMs: number) =>
  Array.from({ length: callers }, () => retryAfter.seconds(atMs));

test('a steady trickle of refusals is always told one second', () => {
  const retryAfter = new RetryAfter();
  for (let second = 0; second < 60; second++)
    expect(new Set(refuse(retryAfter, 500, second * 1000))).toEqual(new Set([1]));
});

test('a crowd comes back in its order, a share each second', () => {
  const told = refuse(new RetryAfter(), 8000, 0);
  expect(told).toEqual([1, 2, 3, 4].flatMap((seconds) => Array<number>(2000).fill(seconds)));
});

test('a larger crowd is spread over ten seconds, and is forgotten after them', () => {
  const retryAfter = new RetryAfter();
  const last = refuse(retryAfter, 100_000, 0).slice(-10_000);
  expect([...new Set(last)].sort((a, b) => a - b)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
  expect(retryAfter.seconds(10_000)).toBe(1);
});
