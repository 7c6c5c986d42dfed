import { randomBytes, randomInt } from 'node:crypto';
import type { RedisClient } from '../../../backends/redis/connection.js';
import type { LockRequest } from '../../driver.js';
import { ownerId } from '../owner-id.js';

/** Gives owner ids to this process's claims, and wakes a claim when Redis publishes that it is first in line. */
export class WakeUps {
  readonly waiting = new Map<string, () => void>();
  private readonly id = randomBytes(12).toString('base64url');
  private owners = 0;
  private subscribers: RedisClient[] | undefined;

  constructor(
    /** The start of every channel's name. The scripts append the process's id, which is part of each owner id. */
    readonly channels: string,
    private readonly name: string,
    private readonly connect: () => RedisClient[],
  ) {}

  /** A reader's token fences nothing, and only tells its grant from others, so it is made here. */
  newOwner(request: LockRequest): string {
    const id = ownerId(this.id, ++this.owners, request, this.name);
    return request.mode === 'exclusive' ? `w${id}` : `r${id} ${Date.now() * 1000 + randomInt(1000)}`;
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
        // Without a subscription, waiters still find a free lock by polling.
        () => undefined,
      );
    });
    return subscriber;
  }
}
