import { setTimeout as sleep } from 'node:timers/promises';
import {
  Inject,
  Injectable,
  Logger,
  type OnApplicationBootstrap,
  type OnModuleDestroy,
} from '@nestjs/common';
import type { Diagnosis, Examination } from '../../stock/store/services.js';
import { StockStore } from '../../stock/store/store.js';

const EVERY_MS = 10_000;
const RETRY_MS = 250;

export interface ServerFinding extends Diagnosis {
  server: string;
}

/** Runs the doctor at start-up and from then on, and warns of each finding when it first appears. */
@Injectable()
export class DoctorService implements OnApplicationBootstrap, OnModuleDestroy {
  /** Null until the store has been examined. */
  findings: ServerFinding[] | null = null;
  private readonly stop = new AbortController();
  private readonly logger = new Logger('Doctor');

  constructor(@Inject(StockStore) private readonly store: StockStore) {}

  onApplicationBootstrap(): void {
    void this.watch(this.stop.signal);
  }

  onModuleDestroy(): void {
    this.stop.abort();
  }

  private async watch(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const servers = await this.store.monitor.examine().catch(() => undefined);
      if (signal.aborted) return;
      if (servers && !this.findings) this.reportUnchecked(servers);
      if (servers)
        this.report(servers.flatMap(({ server, findings }) => findings.map((one) => ({ server, ...one }))));
      await sleep(servers ? EVERY_MS : RETRY_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  private reportUnchecked(servers: Examination[]): void {
    for (const { server, unchecked = [] } of servers) {
      for (const { check, found, risk, fix } of unchecked)
        this.logger.warn({ msg: `Not checked: ${found} At risk: ${risk} Fix: ${fix}`, check, server });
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
