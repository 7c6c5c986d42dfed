import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import type { Lease, LockService } from 'nest-seckill/lock';

/** Writes a segment's count, unless a later holder of its lock has been there. */
const FENCED_WRITE = `
  local segment, token, units = KEYS[1], ARGV[1], ARGV[2]
  if redis.call('HGET', segment, 'token') ~= token then return 0 end
  redis.call('HSET', segment, 'units', units)
  return 1`;

/** Reads a segment's count and shuts out earlier holders. A holder that is itself too late gets nothing. */
const FENCED_READ = `
  local segment, token = KEYS[1], ARGV[1]
  if tonumber(token) < tonumber(redis.call('HGET', segment, 'token') or 0) then return false end
  redis.call('HSET', segment, 'token', token)
  return redis.call('HGET', segment, 'units')`;

/** A stock split into segments, each with a lock of its own, so that as many slow sales run at once. */
export class SegmentedStock {
  /** The locks of the segments that this process has not yet seen empty. Units never come back. */
  private readonly stocked: Set<string>;

  constructor(
    private readonly locks: LockService,
    private readonly redis: Redis,
    readonly segments: string[],
  ) {
    this.stocked = new Set(segments.map((segment) => `${segment}:lock`));
  }

  static async create(
    locks: LockService,
    redis: Redis,
    units: number,
    count: number,
  ): Promise<SegmentedStock> {
    const name = `segmented-stock:${randomUUID()}`;
    const segments = Array.from({ length: count }, (_, index) => `${name}:${index}`);
    for (const [index, segment] of segments.entries()) {
      await redis.hset(segment, 'units', Math.floor((units + index) / count));
    }
    return new SegmentedStock(locks, redis, segments);
  }

  /** Sells one unit, running `slowStep` under its segment's lock. False only if every segment is empty. */
  async sell(slowStep: () => Promise<unknown>): Promise<boolean> {
    // One empty segment is not a sell-out: the buyer goes on to the others.
    while (this.stocked.size > 0) {
      if (await this.locks.withAnyLock([...this.stocked], (lease) => this.sellFrom(lease, slowStep)))
        return true;
    }
    return false;
  }

  async remaining(): Promise<number> {
    const counts = await Promise.all(this.segments.map((segment) => this.redis.hget(segment, 'units')));
    return counts.reduce((sum, units) => sum + Number(units), 0);
  }

  private async sellFrom({ key, token }: Lease, slowStep: () => Promise<unknown>): Promise<boolean> {
    const segment = key.replace(/:lock$/, '');
    const units = (await this.redis.eval(FENCED_READ, 1, segment, token)) as string | null;
    if (units === '0') this.stocked.delete(key);
    if (units === '0' || units === null) return false;
    await slowStep();
    return (await this.redis.eval(FENCED_WRITE, 1, segment, token, Number(units) - 1)) === 1;
  }
}
