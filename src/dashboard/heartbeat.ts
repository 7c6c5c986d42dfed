import { Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Config } from '../config/config.js';
import { QuietLog } from '../config/quiet-log.js';
import { STATUS_OF, type ProblemCode } from '../http/problem.js';
import { AnswerMeter } from '../ops/metrics/answer-meter.js';
import { onProductLock } from '../ops/metrics/product-lock.js';
import { Script } from '../redis/script.js';
import { Activity } from '../stock/store/activity.js';
import { by } from '../stock/store/deadline.js';
import { randomId } from '../stock/store/random-id.js';
import { StockRedis } from '../stock/store/stock-redis.js';
import { Batcher } from '../stock/turn/batcher.js';
import { HISTORY_SECONDS, type Beat, type Counts, type StampedBeat } from './pulse.js';

const BEAT = new Script(new URL('./beat.lua', import.meta.url));
const READ = new Script<[number, [id: string, fields: [string, string]][]]>(
  new URL('./read-beats.lua', import.meta.url),
);

const EVERY_MS = 1000;
const KEEP_MS = (HISTORY_SECONDS + 5) * 1000;
/** The whole history of 40 instances. More of them get a shorter chart. */
const MAX_READ = 5000;
const FAREWELL_MS = 250;

/** Tells the deployment each second, through one expiring stream, what this instance did. It names no product. */
@Injectable()
export class Heartbeat implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly key: string;
  private readonly id = randomId();
  private readonly log = new QuietLog('Heartbeat');
  private readonly totals = { orders: 0, locks: 0, lockWaitMs: 0 };
  private longestLockWaitMs = 0;
  private told: { at: number; counts: Counts };
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly config: Config,
    private readonly redis: StockRedis,
    private readonly meter: AnswerMeter,
    private readonly batcher: Batcher,
    activity: Activity,
  ) {
    this.key = `${redis.namespace}heartbeats`;
    this.told = { at: performance.now(), counts: this.counts() };
    activity.on('orders', (count) => (this.totals.orders += count));
    onProductLock('acquired', ({ waitedMs }) => {
      this.totals.locks++;
      this.totals.lockWaitMs += waitedMs;
      this.longestLockWaitMs = Math.max(this.longestLockWaitMs, waitedMs);
    });
    onProductLock('timedOut', ({ waitedMs }) => {
      this.longestLockWaitMs = Math.max(this.longestLockWaitMs, waitedMs);
    });
  }

  onApplicationBootstrap(): void {
    this.timer = setInterval(() => void this.beat(false), EVERY_MS);
  }

  async onModuleDestroy(): Promise<void> {
    clearInterval(this.timer);
    await by(performance.now() + FAREWELL_MS, this.beat(true)).catch(() => undefined);
  }

  /** Every instance's beats, newest first. */
  async read(): Promise<{ now: number; beats: StampedBeat[] }> {
    const [now, entries] = await READ.run(this.redis.client, [this.key], [MAX_READ]).catch((error) => {
      throw this.redis.unavailable(error);
    });
    const beats = entries.map(([id, [, json]]) => ({ ...(JSON.parse(json) as Beat), at: parseInt(id, 10) }));
    return { now, beats };
  }

  /** While Redis is away the counts gather, and the next beat covers the whole gap. */
  private async beat(last: boolean): Promise<void> {
    if (this.redis.client.status !== 'ready') return;
    const before = this.told;
    this.told = { at: performance.now(), counts: this.counts() };
    const since = (name: keyof Counts): number => Math.round(this.told.counts[name] - before.counts[name]);
    const beat: Beat = {
      id: this.id,
      name: this.config.INSTANCE_NAME,
      last,
      spanMs: Math.ceil(this.told.at - before.at),
      orders: since('orders'),
      refusals: since('refusals'),
      failures: since('failures'),
      locks: since('locks'),
      lockWaitMs: since('lockWaitMs'),
      longestLockWaitMs: Math.round(this.longestLockWaitMs),
      waiting: this.batcher.waiting,
    };
    this.longestLockWaitMs = 0;
    await BEAT.run(this.redis.client, [this.key], [JSON.stringify(beat), KEEP_MS]).catch((error) =>
      this.log.warn('The dashboard will miss a heartbeat', error),
    );
  }

  private counts(): Counts {
    const counts = { ...this.totals, refusals: 0, failures: 0 };
    for (const [code, count] of this.meter.tallyOf('POST', '/seckill').byCode) {
      if (code in STATUS_OF) counts[STATUS_OF[code as ProblemCode] < 500 ? 'refusals' : 'failures'] += count;
    }
    return counts;
  }
}
