import { randomBytes } from 'node:crypto';
import type { Client } from 'pg';
import type { LockRequest } from '../../driver.js';
import { ownerId } from '../owner-id.js';
import { SCHEMA, type Database } from './database.js';

/** Gives owner ids to this process's claims, and wakes a claim when PostgreSQL notifies that it may enter. */
export class WakeUps {
  readonly waiting = new Map<string, () => void>();
  /** Notifications do not cross a pooler such as PgBouncer, so behind one the waiters must ask often. */
  behindPooler = false;
  private readonly id = randomBytes(12).toString('hex');
  private owners = 0;
  private listener: Client | undefined;
  private closed = false;

  constructor(
    private readonly database: Database,
    private readonly name: string,
  ) {}

  newOwner(request: LockRequest): string {
    return ownerId(this.id, ++this.owners, request, this.name);
  }

  /** Called at each refusal, so a process that never waits has no listener, and a broken one is replaced. */
  listen(): void {
    if (this.listener || this.closed || this.behindPooler) return;
    const listener = (this.listener = this.database.newClient());
    const drop = (): void => {
      if (this.listener === listener) this.disconnect();
    };
    listener.on('error', drop).on('notification', ({ payload = '' }) => this.waiting.get(payload)?.());
    listener
      .connect()
      .then(() => this.subscribe(listener))
      // Notifications sent before now were missed.
      .then(() => this.waiting.forEach((wake) => wake()), drop);
  }

  close(): void {
    this.closed = true;
    this.disconnect();
  }

  private async subscribe(listener: Client & { processID?: number }): Promise<void> {
    // A pooler makes up the process id that it tells its clients.
    const { rows } = await listener.query<{ pid: number }>('SELECT pg_backend_pid() AS pid');
    this.behindPooler = rows[0]!.pid !== listener.processID;
    if (this.behindPooler) this.disconnect();
    else await listener.query(`LISTEN ${SCHEMA}_${this.id}`);
  }

  private disconnect(): void {
    void this.listener?.end();
    this.listener = undefined;
  }
}
