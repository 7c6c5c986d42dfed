import type { Claim, Grant, LockMode, LockTerms } from '../driver.js';
import { LockError, LockUnavailableError } from '../errors.js';
import { Fifo, type Place } from './fifo.js';
import { Hold, sameTerms } from './hold.js';
import type { LockTable } from './lock-table.js';
import type { Waiter } from './waiter.js';

const FAILURE_RETRY_MS = 100;

/** This process's callers for one key, in the order they asked, and the one contender it sends to the server. */
export class Line {
  /** Why a caller who joins now would have to wait, if that is known. */
  obstacle: 'taken' | LockUnavailableError | undefined;
  readonly holds = new Set<Hold>();
  readonly waiters = new Fifo<Waiter>();
  /** Those who joined before the obstacle was known. */
  private readonly uninformed = new Set<Waiter>();
  private writer: Hold | undefined;
  private contending = false;
  private woken = false;
  private endPause: (() => void) | undefined;

  constructor(
    readonly key: string,
    readonly table: LockTable,
  ) {}

  get first(): Waiter | undefined {
    return this.waiters.first;
  }

  get length(): number {
    return this.waiters.size;
  }

  join(waiter: Waiter): Place<Waiter> {
    const place = this.waiters.push(waiter);
    if (!this.obstacle) this.uninformed.add(waiter);
    this.proceed();
    return place;
  }

  leave(place: Place<Waiter>): void {
    const wasFirst = place.item === this.first;
    this.waiters.remove(place);
    this.uninformed.delete(place.item);
    if (!wasFirst || this.writer || (this.first && sameTerms(this.first.terms, place.item.terms))) return;
    // The contender now stands for nobody, and what refused it may not refuse the next.
    if (this.obstacle === 'taken' || !this.first) this.obstacle = undefined;
    this.wake();
  }

  vacate(hold: Hold): void {
    this.holds.delete(hold);
    if (hold === this.writer) this.writer = this.obstacle = undefined;
    this.proceed();
  }

  private proceed(): void {
    if (this.contending || this.writer) return;
    if (this.first) void this.contend(this.first.terms);
    else if (this.holds.size === 0) this.table.forget(this);
  }

  /** One claim serves whoever is first on these terms, so the process keeps its place when a caller gives up. */
  private async contend(terms: LockTerms): Promise<void> {
    const { mode, leaseMs, renew } = terms;
    let claim: Claim | undefined;
    let hold: Hold | undefined;
    let slowGrants = 0;
    const wake = (): void => void (hold ?? this.wake());
    const lose = (): void => hold?.lose('revoked');
    this.contending = true;

    for (let next = this.firstOn(terms); next && !hold; next = this.firstOn(terms)) {
      const queue = next.terms.waitMs > 0;
      const askedAt = performance.now();
      this.woken = false;
      try {
        const key = this.table.keyPrefix + this.key;
        claim ??= this.table.driver.claim({ key, mode, leaseMs, renew, wake, lose });
        const answer = await claim.attempt(queue);
        if (!this.firstOn(terms)) break;
        if ('retryInMs' in answer) {
          // A writer that takes no place in line is no obstacle to readers.
          this.report('taken', queue || mode === 'shared' ? undefined : mode);
          if (queue) await this.pause(answer.retryInMs);
        } else if (performance.now() - askedAt < (answer.leaseMs ?? leaseMs) / 2) {
          hold = this.seat(terms, claim, answer, askedAt);
        } else if (slowGrants++ > 0) {
          // One slow grant, behind a new connection or a pause, is simply asked for again.
          throw new Error(`a grant took more than half of the ${leaseMs} ms lease to arrive`);
        }
      } catch (error) {
        // The driver may have thrown at once, before the caller has finished joining.
        await Promise.resolve();
        if (error instanceof LockError) {
          this.firstOn(terms)?.fail(error);
          break;
        }
        if (this.firstOn(terms)) this.report(LockUnavailableError.from(error));
        await this.pause(FAILURE_RETRY_MS);
      }
    }

    if (claim && !hold) await this.table.release(claim, leaseMs);
    this.contending = false;
    this.proceed();
  }

  private seat(terms: LockTerms, claim: Claim, grant: Grant, askedAt: number): Hold {
    const hold = new Hold(this, terms, claim, grant, askedAt);
    this.holds.add(hold);
    this.obstacle = undefined;
    if (terms.mode === 'exclusive') {
      this.writer = hold;
      hold.admit(this.first!);
      this.report('taken');
    } else {
      // Readers who come after this ask the server again, which is where a waiting writer stops them.
      for (let reader = this.firstOn(terms); reader; reader = this.firstOn(terms)) hold.admit(reader);
    }
    return hold;
  }

  private firstOn(terms: LockTerms): Waiter | undefined {
    const { first } = this;
    return first && sameTerms(first.terms, terms) ? first : undefined;
  }

  private report(obstacle: 'taken' | LockUnavailableError, onlyTo?: LockMode): void {
    this.obstacle = onlyTo ? undefined : obstacle;
    for (const waiter of this.uninformed) {
      if (onlyTo && waiter.terms.mode !== onlyTo) continue;
      this.uninformed.delete(waiter);
      waiter.blocked(obstacle);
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
