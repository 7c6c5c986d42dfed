import type { Claim, Grant, LockDriver, LockMode } from '../driver.js';
import { LockError, LockUnavailableError } from '../errors.js';
import type { CallSettings } from '../options.js';
import { ActiveGrant, cannotExtend, sameSettings, type GrantQueue } from './active-grant.js';
import type { CallChain } from './call-chain.js';
import { Fifo, type FifoNode } from './fifo.js';
import type { HeldLease } from './held-lease.js';
import type { KeyWatcher } from './key-watcher.js';
import type { Obstacle, Waiter, WaiterQueue } from './waiter.js';

const FAILURE_RETRY_MS = 100;
const WATCHED_RETRY_MS = 60_000;

/** What a queue needs of its LockTable. */
export interface QueueTable {
  readonly driver: LockDriver;
  readonly keyPrefix: string;
  readonly chain: CallChain<HeldLease>;
  readonly watcher: KeyWatcher | undefined;
  release(claim: Claim, retryForMs: number, keepUntil?: number): Promise<boolean>;
  removeQueue(queue: KeyQueue): void;
}

/** This process's callers for one key, in the order they asked. One claim at a time asks the server for them. */
export class KeyQueue implements WaiterQueue, GrantQueue {
  /** Why a caller who joins now would have to wait, if that is known. */
  obstacle: Obstacle | undefined;
  /** What the driver said about its last refusal, for the message of a timeout. */
  note: string | undefined;
  readonly grants = new Set<ActiveGrant>();
  readonly waiters = new Fifo<Waiter>();
  /** The waiters that joined before any obstacle was known. */
  private readonly awaitingFirstAnswer = new Set<Waiter>();
  private writer: ActiveGrant | undefined;
  /** How many of the waiters want a place in the server's line. With none, the key is only watched. */
  private placesWanted = 0;
  private contending = false;
  private woken = false;
  private endPause: (() => void) | undefined;

  constructor(
    readonly key: string,
    private readonly table: QueueTable,
  ) {}

  get first(): Waiter | undefined {
    return this.waiters.first;
  }

  get length(): number {
    return this.waiters.size;
  }

  join(waiter: Waiter, wantsPlace: boolean): FifoNode<Waiter> {
    if (wantsPlace && this.placesWanted++ === 0) this.wake();
    const node = this.waiters.push(waiter);
    if (!this.obstacle) this.awaitingFirstAnswer.add(waiter);
    this.advance();
    return node;
  }

  leave(node: FifoNode<Waiter>, wantedPlace: boolean): void {
    if (wantedPlace) this.placesWanted--;
    const wasFirst = node.item === this.first;
    this.waiters.remove(node);
    this.awaitingFirstAnswer.delete(node.item);
    if (!wasFirst || this.writer || (this.first && sameSettings(this.first.settings, node.item.settings)))
      return;
    // The running claim no longer matches the first waiter, whose settings the server might grant.
    if (this.obstacle === 'taken' || !this.first) this.obstacle = undefined;
    this.wake();
  }

  releaseGrant(grant: ActiveGrant, retryForMs: number, keepUntil: number): Promise<boolean> {
    const released = this.table.release(grant.claim, retryForMs, keepUntil);
    this.grants.delete(grant);
    if (grant === this.writer) this.writer = this.obstacle = undefined;
    this.advance();
    return released;
  }

  private advance(): void {
    if (this.contending || this.writer) return;
    if (this.first) void this.contend(this.first.settings);
    else if (this.grants.size === 0) this.table.removeQueue(this);
  }

  /** The claim serves whichever waiter is first with these settings, so the process keeps its place if one gives up. */
  private async contend(settings: CallSettings): Promise<void> {
    const { mode, leaseMs, renew, minHoldMs } = settings;
    // The first lease on the server covers all of minHoldMs, in case this process dies during its work.
    const firstLeaseMs = Math.max(leaseMs, minHoldMs);
    let claim: Claim | undefined;
    let grant: ActiveGrant | undefined;
    let slowGrants = 0;
    const wake = (): void => void (grant ?? this.wake());
    const lose = (): void => grant?.lose('revoked');
    this.contending = true;

    for (let next = this.firstWith(settings); next && !grant; next = this.firstWith(settings)) {
      const willWait = next.settings.waitMs > 0;
      const watcher = this.placesWanted === 0 ? this.table.watcher : undefined;
      const askedAt = performance.now();
      this.woken = false;
      try {
        const key = this.table.keyPrefix + this.key;
        claim ??= this.table.driver.claim({ key, mode, leaseMs: firstLeaseMs, renew, wake, lose });
        if (minHoldMs > 0 && !claim.extend) throw cannotExtend('minHoldMs');
        const answer = await claim.attempt(willWait && !watcher);
        if (!this.firstWith(settings)) break;
        if ('retryInMs' in answer) {
          this.note = answer.note;
          // A refused writer that does not wait says nothing about readers, who may still get in.
          this.reportObstacle('taken', willWait || mode === 'shared' ? undefined : mode);
          if (!willWait) continue;
          watcher?.add(key, wake);
          await this.pause(watcher ? WATCHED_RETRY_MS : answer.retryInMs);
          watcher?.delete(key);
        } else if (performance.now() - askedAt < (answer.leaseMs ?? leaseMs) / 2) {
          grant = this.admitWaiters(settings, claim, answer, askedAt);
        } else if (slowGrants++ > 0) {
          // The first slow grant may be due to a new connection or a pause, and is just requested again.
          throw new Error(`a grant took more than half of the ${leaseMs} ms lease to arrive`);
        }
      } catch (error) {
        // The driver may have thrown at once, before the caller has finished joining.
        await Promise.resolve();
        if (error instanceof LockError) {
          this.firstWith(settings)?.fail(error);
          break;
        }
        if (this.firstWith(settings)) this.reportObstacle(LockUnavailableError.from(error));
        await this.pause(FAILURE_RETRY_MS);
      }
    }

    if (claim && !grant) await this.table.release(claim, firstLeaseMs);
    this.contending = false;
    this.advance();
  }

  private admitWaiters(settings: CallSettings, claim: Claim, answer: Grant, askedAt: number): ActiveGrant {
    const grant = new ActiveGrant(this.key, this.table.chain, this, settings, claim, answer, askedAt);
    this.grants.add(grant);
    this.obstacle = this.note = undefined;
    if (settings.mode === 'exclusive') {
      this.writer = grant;
      grant.admit(this.first!);
      this.reportObstacle('taken');
    } else {
      // Later readers ask the server again, so that a writer waiting there can keep them out.
      for (let reader = this.firstWith(settings); reader; reader = this.firstWith(settings))
        grant.admit(reader);
    }
    return grant;
  }

  private firstWith(settings: CallSettings): Waiter | undefined {
    const { first } = this;
    return first && sameSettings(first.settings, settings) ? first : undefined;
  }

  private reportObstacle(obstacle: Obstacle, onlyTo?: LockMode): void {
    this.obstacle = onlyTo ? undefined : obstacle;
    for (const waiter of this.awaitingFirstAnswer) {
      if (onlyTo && waiter.settings.mode !== onlyTo) continue;
      this.awaitingFirstAnswer.delete(waiter);
      waiter.onBlocked(obstacle);
    }
  }

  private pause(ms: number): Promise<void> | undefined {
    if (this.woken) return undefined;
    return new Promise((resolve) => {
      const timer = setTimeout(() => this.wake(), ms);
      this.endPause = () => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  private wake(): void {
    this.woken = true;
    this.endPause?.();
    this.endPause = undefined;
  }
}
