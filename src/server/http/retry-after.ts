/** About how many refused callers are asked to come back in one second: a fraction of what an instance serves. */
const RETURNS_PER_SECOND = 2000;
const MAX_SECONDS = 10;

/**
 * Chooses the `Retry-After` of a 503. A few callers are told one second. A crowd is spread over up to ten,
 * the earliest first, since one value for all would bring the whole crowd back at the same moment.
 */
export class RetryAfter {
  /** When the callers who have been refused so far will all have come back. */
  private bookedUntil = 0;

  seconds(now = performance.now()): number {
    this.bookedUntil = Math.max(this.bookedUntil, now) + 1000 / RETURNS_PER_SECOND;
    const seconds = Math.ceil((this.bookedUntil - now) / 1000);
    if (seconds <= MAX_SECONDS) return seconds;
    this.bookedUntil = now + MAX_SECONDS * 1000;
    return 1 + Math.floor(Math.random() * MAX_SECONDS);
  }
}
