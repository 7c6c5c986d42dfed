// One diagnosis serves the doctor, readiness, the dashboard and the refusal of changes.
import { setTimeout as sleep } from 'node:timers/promises';
import { Logger } from '@nestjs/common';
import { StoreRefusedError } from '../stock/store/errors.js';
import type { Diagnosis, Examination, ServerFinding } from '../stock/store/services.js';
import type { StoreOptions } from '../stock/store/store.js';

const EVERY_MS = 1000;
const WHILE_REFUSED_MS = 250;
/** On a Cluster, these stop only the products of one shard. */
const OUTAGES = ['connection', 'writes', 'replicas'];

/** The settings by the names that this user knows: options for the embedded module, and otherwise variables. */
export function settingNames({ urlName }: StoreOptions): { skip: string; minReplicas: string } {
  return urlName === 'storeUrl'
    ? { skip: 'skipDurabilityCheck', minReplicas: 'minReplicas' }
    : { skip: 'SKIP_DURABILITY_CHECK', minReplicas: 'REDIS_MIN_REPLICAS' };
}

/** A store that can lose orders, or cannot show that it will not, is refused unless the operator vouches for it. */
export function losesOrders(options: StoreOptions, finding: Diagnosis): Diagnosis {
  if (options.skipDurabilityCheck) return { ...finding, status: 'accepted' };
  const accept = `To accept the risk, set ${settingNames(options).skip} to true.`;
  return { ...finding, fix: `${finding.fix} ${accept}`, status: 'refused' };
}

/** Why no commit may be sent. A server that refuses writes is left to say so, as a full one still takes a deletion. */
export function refusalOf(findings: Diagnosis[]): StoreRefusedError | undefined {
  const causes = findings.filter(({ status, check }) => status === 'refused' && check !== 'writes');
  return causes.length > 0 ? new StoreRefusedError(causes) : undefined;
}

/** Examines a store from the time it is opened, and logs each finding when it first appears. */
export class StoreWatch {
  findings: ServerFinding[] | null = null;
  private readonly stopped = new AbortController();
  private readonly logger = new Logger('Doctor');
  private first: Promise<void> | undefined;

  constructor(private readonly examine: () => Promise<Examination[]>) {}

  /** Resolves after the first examination, whatever came of it. */
  start(): Promise<void> {
    return (this.first ??= this.refresh().then(() => void this.repeat(this.stopped.signal)));
  }

  stop(): void {
    this.stopped.abort();
  }

  /** Rejects unless a purchase would work now. */
  async check(examining: Promise<Examination[]>): Promise<void> {
    const servers = this.report(await examining);
    const refused = servers.map(({ findings }) => findings.filter(({ status }) => status === 'refused'));
    const someCanSell = refused.some((findings) => findings.length === 0);
    const causes = refused.flat().filter(({ check }) => !someCanSell || !OUTAGES.includes(check));
    if (causes.length > 0) throw new StoreRefusedError(causes);
  }

  private async repeat(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const isRefused = this.findings?.some(({ status }) => status === 'refused');
      const pause = sleep(isRefused ? WHILE_REFUSED_MS : EVERY_MS, undefined, { signal, ref: false });
      await pause.then(() => this.refresh()).catch(() => undefined);
    }
  }

  /** A store that cannot be reached logs that by itself. */
  private async refresh(): Promise<void> {
    const servers = await this.examine().catch(() => undefined);
    if (servers && !this.stopped.signal.aborted) this.report(servers);
  }

  private report(servers: Examination[]): Examination[] {
    const findings = servers.flatMap(({ server, findings }) => findings.map((one) => ({ server, ...one })));
    // `found` holds figures that change with every round, so a finding is known by its fix.
    for (const { server, check, status, found, risk, fix } of findings) {
      if (this.findings?.some((known) => known.server === server && known.fix === fix)) continue;
      const lead = { refused: 'Changes are refused. ', accepted: 'This risk is accepted. ', warning: '' };
      this.logger.warn({ msg: `${lead[status ?? 'warning']}${found} ${risk} ${fix}`, check, server });
    }
    this.findings = findings;
    return servers;
  }
}
