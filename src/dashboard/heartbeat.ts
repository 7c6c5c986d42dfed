import { Inject, Injectable, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Config } from '../server/config/config.js';
import { STATUS_OF, type ErrorCode } from '../contract/errors.js';
import { AnswerMeter } from '../server/monitoring/answer-meter.js';
import { onProductLock } from '../server/monitoring/product-lock.js';
import { Auditor } from '../stock/audit/auditor.js';
import { TurnEvents } from '../stock/turn/turn-events.js';
import { withTimeout } from '../backends/timeout.js';
import { randomId } from '../stock/random-id.js';
import { StockStore } from '../stock/store/store.js';
import { TurnRunner } from '../stock/turn/turn-runner.js';
import { HISTORY_SECONDS, latestAudits, silentOf } from './heartbeat-stats.js';
import type { AuditNote, Beat, Counts, StampedBeat } from './heartbeat-stats.js';

const EVERY_MS = 1000;
const KEEP_MS = (HISTORY_SECONDS + 5) * 1000;
/** The whole history of 40 instances. More of them get a shorter chart. */
const MAX_READ = 5000;
const LAST_BEAT_MS = 250;
const NEWS_EVERY_MS = 5000;
/** Enough to reach back to the previous search, with up to 50 instances. */
const NEWS_READ = 500;

/** Tells the deployment each second, through the store, what this instance did. It names no product. */
@Injectable()
export class Heartbeat implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly id = randomId();
  private readonly totals = { orders: 0, locks: 0, lockWaitMs: 0 };
  private longestLockWaitMs = 0;
  private reported: { at: number; counts: Counts };
  /** What the next beat passes on. */
  private news: Pick<Beat, 'silent' | 'audits'> = {};
  private audits: AuditNote[] = [];
  private timers: NodeJS.Timeout[] = [];

  constructor(
    private readonly config: Config,
    @Inject(StockStore) private readonly store: StockStore,
    private readonly meter: AnswerMeter,
    private readonly turns: TurnRunner,
    turnEvents: TurnEvents,
    auditor: Auditor,
  ) {
    auditor.onAudited = (id, problems) => void this.noteAudit(id, problems).catch(() => undefined);
    this.reported = { at: performance.now(), counts: this.counts() };
    turnEvents.on('orders', (count) => (this.totals.orders += count));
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
    this.timers = [
      setInterval(() => void this.beat(false), EVERY_MS),
      setInterval(() => void this.gatherNews().catch(() => undefined), NEWS_EVERY_MS),
    ];
  }

  async onModuleDestroy(): Promise<void> {
    this.timers.forEach(clearInterval);
    await withTimeout(LAST_BEAT_MS, this.beat(true)).catch(() => undefined);
  }

  /** Every instance's beats, newest first, and the audits that they tell of. */
  async read(limit = MAX_READ): Promise<{ now: number; beats: StampedBeat[]; audits: AuditNote[] }> {
    const { now, beats: stored } = await this.store.monitor.readHeartbeats(limit);
    const beats = stored.map(({ at, text }) => ({ ...(JSON.parse(text) as Beat), at }));
    this.audits = latestAudits([...this.audits, ...beats.flatMap(({ audits = [] }) => audits)], now);
    return { now, beats, audits: this.audits };
  }

  private async gatherNews(): Promise<void> {
    const { now, beats, audits } = await this.read(NEWS_READ);
    this.news = { silent: silentOf(beats, now), audits };
  }

  private async noteAudit(productId: string, problems: number): Promise<void> {
    const { incarnation, now } = await this.store.getProducts([productId])[0]!;
    this.news.audits = this.audits = latestAudits([...this.audits, { incarnation, at: now, problems }], now);
  }

  private async beat(last: boolean): Promise<void> {
    const before = this.reported;
    this.reported = { at: performance.now(), counts: this.counts() };
    const since = (name: keyof Counts): number =>
      Math.round(this.reported.counts[name] - before.counts[name]);
    const beat: Beat = {
      id: this.id,
      name: this.config.INSTANCE_NAME,
      last,
      spanMs: Math.ceil(this.reported.at - before.at),
      orders: since('orders'),
      refusals: since('refusals'),
      failures: since('failures'),
      locks: since('locks'),
      lockWaitMs: since('lockWaitMs'),
      longestLockWaitMs: Math.round(this.longestLockWaitMs),
      waiting: this.turns.waiting,
      ...this.news,
    };
    this.news = {};
    this.longestLockWaitMs = 0;
    const sent = this.reported;
    await this.store.monitor.addHeartbeat(JSON.stringify(beat), KEEP_MS).catch(() => {
      // While the store is away the counts gather, and the next beat covers the whole gap.
      if (this.reported === sent) this.reported = before;
    });
  }

  private counts(): Counts {
    const counts = { ...this.totals, refusals: 0, failures: 0 };
    for (const [code, count] of this.meter.purchasesByCode) {
      if (code in STATUS_OF) counts[STATUS_OF[code as ErrorCode] < 500 ? 'refusals' : 'failures'] += count;
    }
    return counts;
  }
}
