import { randomBytes } from 'node:crypto';
import type { Client } from 'pg';
import { SCHEMA, type Database } from './database.js';

/** Gives owner ids to this process's claims, and wakes a claim when PostgreSQL notifies that it may enter. */
export class WakeUps {
  readonly waiting = new Map<string, () => void>();
  private readonly id = randomBytes(12).toString('hex');
  private owners = 0;
  private listener: Client | undefined;
  private closed = false;

  constructor(private readonly database: Database) {}

  newOwner(): string {
    return `${this.id}:${++this.owners}`;
  }

  /** Called at each refusal, so a process that never waits has no listener, and a broken one is replaced. */
  listen(): void {
    if (this.listener || this.closed) return;
    const listener = (this.listener = this.database.newClient());
    const drop = (): void => {
      if (this.listener === listener) this.disconnect();
    };
    listener.on('error', drop).on('notification', ({ payload = '' }) => this.waiting.get(payload)?.());
    listener
      .connect()
      .then(() => listener.query(`LISTEN ${SCHEMA}_${this.id}`))
      // Notifications sent before now were missed.
      .then(() => this.waiting.forEach((wake) => wake()), drop);
  }

  close(): void {
    this.closed = true;
    this.disconnect();
  }

  private disconnect(): void {
    void this.listener?.end();
    this.listener = undefined;
  }
}
