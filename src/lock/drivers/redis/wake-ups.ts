import { randomBytes } from 'node:crypto';
import type { RedisClient } from '../../../redis/connection.js';
import type { LockMode } from '../../driver.js';

/** Names this process's contenders, and passes on the messages that say one of them is first in line. */
export class WakeUps {
  readonly waiting = new Map<string, () => void>();
  private readonly id = randomBytes(12).toString('base64url');
  private owners = 0;
  private subscribers: RedisClient[] | undefined;

  constructor(
    /** Scripts add the process's id, which they read from an owner, to get its channel. */
    readonly channels: string,
    private readonly connect: () => RedisClient[],
  ) {}

  newOwner(mode: LockMode): string {
    return `${mode === 'shared' ? 'r' : 'w'}${this.id}:${++this.owners}`;
  }

  /** Connects on first use, so a process that never waits needs no second connection. */
  listen(): void {
    this.subscribers ??= this.connect().map((subscriber) => this.subscribe(subscriber));
  }

  close(): void {
    this.subscribers?.forEach((subscriber) => subscriber.disconnect());
    this.subscribers = [];
  }

  private subscribe(subscriber: RedisClient): RedisClient {
    subscriber.on('message', (_channel: string, owner: string) => this.waiting.get(owner)?.());
    subscriber.on('ready', () => {
      subscriber.subscribe(this.channels + this.id).then(
        // Messages sent before now were missed.
        () => this.waiting.forEach((wake) => wake()),
        // Waiters also ask again by themselves, only later.
        () => undefined,
      );
    });
    return subscriber;
  }
}
