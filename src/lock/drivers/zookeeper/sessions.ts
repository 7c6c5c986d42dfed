import { setTimeout as sleep } from 'node:timers/promises';
import { Connection, SessionExpired, type ConnectionSettings, type Resumption } from './connection.js';
import type { ZooKeeperTarget } from './zookeeper-url.js';

const NEXT_SERVER_MS = 10;
const NEXT_ROUND_MS = 200;

/** Keeps a session open: resumes it on any server after a break, and starts another once it is over. */
export class Sessions {
  /** The session that may still be alive, connected or not. */
  currentId: string | undefined;
  private connection: Connection | undefined;
  private ready: Promise<Connection>;
  private settle!: (outcome: Promise<Connection>) => void;
  private resumable: (Resumption & { until: number }) | undefined;
  private readonly closing = new AbortController();

  constructor(
    private readonly addresses: ZooKeeperTarget['addresses'],
    private readonly settings: ConnectionSettings,
    /** Called when a connection opens or ends, and when a session ends. */
    private readonly onChange: () => void,
  ) {
    this.ready = this.nextOutcome();
    void this.keepConnected();
  }

  /** Waits for a connection that is being made, unless every server has just failed. */
  connected(): Promise<Connection> {
    return this.ready;
  }

  async close(): Promise<void> {
    this.closing.abort();
    this.publish(new Error('the lock is closed'));
    await this.connection?.close();
  }

  private async keepConnected(): Promise<void> {
    const { signal } = this.closing;
    const { length } = this.addresses;
    let failures = 0;
    for (let turn = Math.floor(Math.random() * length); !signal.aborted; turn++) {
      try {
        await this.serve(this.addresses[turn % length]!);
        failures = 0;
      } catch (error) {
        if (error instanceof SessionExpired) this.endSession();
        else if (++failures >= length) this.publish(error as Error);
      }
      const pauseMs = failures > 0 && failures % length === 0 ? NEXT_ROUND_MS : NEXT_SERVER_MS;
      await sleep(pauseMs, undefined, { signal }).catch(() => undefined);
    }
  }

  /** Lasts as long as one connection does. Throws if it never opens. */
  private async serve(address: ZooKeeperTarget['addresses'][number]): Promise<void> {
    // A session this old has no leases left, and a server that has lost its data would refuse it for ever.
    if (this.resumable && performance.now() > this.resumable.until) this.endSession();
    const connection = (this.connection = new Connection(address, this.settings, this.resumable));
    await connection.opened;
    this.currentId = connection.sessionId;
    this.publish(connection);
    this.onChange();

    await connection.ended;
    if (this.closing.signal.aborted) return;
    this.resumable = { ...connection.resumption, until: performance.now() + connection.sessionTimeoutMs };
    this.ready = this.nextOutcome();
    this.onChange();
  }

  private endSession(): void {
    this.resumable = this.currentId = undefined;
    this.onChange();
  }

  private publish(outcome: Connection | Error): void {
    const ready = outcome instanceof Connection ? Promise.resolve(outcome) : Promise.reject(outcome);
    ready.catch(() => undefined);
    this.settle((this.ready = ready));
  }

  private nextOutcome(): Promise<Connection> {
    const outcome = new Promise<Connection>((resolve) => (this.settle = resolve));
    outcome.catch(() => undefined);
    return outcome;
  }
}
