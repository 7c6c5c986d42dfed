import { Coalescer } from '../../../backends/coalescer.js';
import { ANSWER_MS, byKey, bytes, type Database } from './database.js';

const MAX_BATCH = 500;
const MIN_TIMEOUT_MS = 500;

interface Renewal {
  owner: string;
  key: string;
  leaseMs: number;
}

/** Renews all the leases that fell due during one round trip in the next, so one connection keeps thousands. */
export class Renewals {
  private readonly batches = new Coalescer<Renewal, boolean>((batch) => this.send(batch), MAX_BATCH);

  constructor(private readonly database: Database) {}

  renew(owner: string, key: string, leaseMs: number): Promise<boolean> {
    return this.batches.add({ owner, key, leaseMs });
  }

  private async send(batch: Renewal[]): Promise<boolean[]> {
    // If an owner asked twice, its later request counts.
    const latest = [...new Map(batch.map((renewal) => [renewal.owner, renewal])).values()].sort(byKey);
    const keys = latest.map(({ key }) => bytes(key));
    const owners = latest.map(({ owner }) => `'${owner}'`);
    const leases = latest.map(({ leaseMs }) => leaseMs);
    // A dead connection is given up while there is still time to renew on another.
    const timeoutMs = Math.min(Math.max(Math.min(...leases) / 3, MIN_TIMEOUT_MS), ANSWER_MS);
    const rows = await this.database.callToRenew<{ owner: string }>(
      `renew(ARRAY[${keys.join()}], ARRAY[${owners.join()}], ARRAY[${leases.join()}])`,
      timeoutMs,
    );
    const renewed = new Set(rows.map(({ owner }) => owner));
    return batch.map(({ owner }) => renewed.has(owner));
  }
}
