import { ANSWER_MS, bytes, type Database } from './database.js';

const MAX_BATCH = 500;
const LEAST_PATIENCE_MS = 500;

interface Renewal {
  key: string;
  leaseMs: number;
  held: Promise<boolean>;
  settle: (held: Promise<boolean>) => void;
}

/** Renews all the leases that fell due during one round trip in the next, so one connection keeps thousands. */
export class Renewals {
  private readonly due = new Map<string, Renewal>();
  private sending = false;

  constructor(private readonly database: Database) {}

  renew(owner: string, key: string, leaseMs: number): Promise<boolean> {
    const unsent = this.due.get(owner);
    if (unsent) return unsent.held;
    let settle!: Renewal['settle'];
    const held = new Promise<boolean>((resolve) => (settle = resolve));
    this.due.set(owner, { key, leaseMs, held, settle });
    if (!this.sending) void this.sendAll();
    return held;
  }

  private async sendAll(): Promise<void> {
    this.sending = true;
    while (this.due.size > 0) {
      const batch = new Map<string, Renewal>();
      for (const [owner, renewal] of this.due) {
        this.due.delete(owner);
        if (batch.set(owner, renewal).size === MAX_BATCH) break;
      }
      const holders = this.send(batch);
      for (const [owner, { settle }] of batch) settle(holders.then((owners) => owners.has(owner)));
      await holders.catch(() => undefined);
    }
    this.sending = false;
  }

  private async send(batch: Map<string, Renewal>): Promise<Set<string>> {
    const keys = [...batch.values()].map(({ key }) => bytes(key));
    const owners = [...batch.keys()].map((owner) => `'${owner}'`);
    const leases = [...batch.values()].map(({ leaseMs }) => leaseMs);
    // A dead connection is given up while there is still time to renew on another.
    const patienceMs = Math.min(Math.max(Math.min(...leases) / 3, LEAST_PATIENCE_MS), ANSWER_MS);
    const rows = await this.database.callToRenew<{ owner: string }>(
      `renew(ARRAY[${keys.join()}], ARRAY[${owners.join()}], ARRAY[${leases.join()}])`,
      patienceMs,
    );
    return new Set(rows.map(({ owner }) => owner));
  }
}
