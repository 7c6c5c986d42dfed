// A user's worker with no Nest. It hands the lock its own ioredis client, and also lets the lock open one.
import { Redis } from 'ioredis';
import { LockService, LockTimeoutError } from 'nest-seckill/lock';

async function main() {
  const url = process.argv[2]!;
  const client = new Redis(url);
  const [borrowing, owning] = [await LockService.create({ client }), await LockService.create({ url })];
  const keys = ['a', 'b', 'c'].map((name) => `lock:${process.pid}:${name}`);
  const leases = await Promise.all(keys.map((key) => borrowing.acquire(key)));
  const refusal: unknown = await owning.acquire(keys[0]!, { waitMs: 0 }).catch((error: unknown) => error);
  const next = Promise.all(keys.map((key) => owning.withLock(key, ({ token }) => token)));
  await Promise.all(leases.map((lease) => lease.release()));
  const grew = (await next).every((token, index) => token > leases[index]!.token);
  console.log(JSON.stringify({ excluded: refusal instanceof LockTimeoutError, grew }));
  await Promise.all([borrowing.close(), owning.close(), client.quit()]);
}

void main();
