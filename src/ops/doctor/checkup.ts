import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { Config } from '../../config/config.js';
import { whenReady } from '../../redis/connection.js';
import { StockRedis } from '../../stock/store/stock-redis.js';
import type { Diagnosis } from './diagnose.js';
import { examine } from './examine.js';

const EVERY_MS = 10_000;
const READY_MS = 250;

export interface ServerFinding extends Diagnosis {
  server: string;
}

/** Runs the doctor at start-up and from then on, and warns of each finding when it first appears. */
@Injectable()
export class Checkup implements OnApplicationBootstrap, OnModuleDestroy {
  /** Null until Redis has been examined. */
  findings: ServerFinding[] | null = null;
  private readonly stop = new AbortController();
  private readonly logger = new Logger('Doctor');

  constructor(
    private readonly config: Config,
    private readonly redis: StockRedis,
  ) {}

  onApplicationBootstrap(): void {
    void this.watch(this.stop.signal);
  }

  onModuleDestroy(): void {
    this.stop.abort();
  }

  private async watch(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      if (!(await whenReady(this.redis.client, READY_MS))) continue;
      const masters = await examine(this.redis.client, this.config.REDIS_MIN_REPLICAS);
      if (signal.aborted) return;
      this.report(masters.flatMap(({ server, findings }) => findings.map((one) => ({ server, ...one }))));
      await sleep(EVERY_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  private report(findings: ServerFinding[]): void {
    // `found` holds figures that change with every round, so a finding is known by its fix.
    for (const { server, check, found, risk, fix } of findings) {
      if (this.findings?.some((known) => known.server === server && known.fix === fix)) continue;
      this.logger.warn({ msg: `${found} At risk: ${risk} Fix: ${fix}`, check, server });
    }
    this.findings = findings;
  }
}
