/** The base of every error that the lock itself throws. */
export class LockError extends Error {
  override name = 'LockError';
}

export const timeoutMessage = (key: string, waitMs: number): string =>
  `The lock "${key}" was not free within ${Math.round(waitMs)} ms`;

/** Someone else had the lock for the whole wait. The callback did not run. */
export class LockTimeoutError extends LockError {
  override name = 'LockTimeoutError';

  constructor(
    readonly key: string,
    readonly waitMs: number,
    message = timeoutMessage(key, waitMs),
  ) {
    super(message);
  }
}

/** The backend could not be asked, or the application is shutting down. The callback did not run. */
export class LockUnavailableError extends LockError {
  override name = 'LockUnavailableError';

  static from(cause: unknown): LockUnavailableError {
    if (cause instanceof LockUnavailableError) return cause;
    // A refused connection to a name with several addresses has a code and no message.
    const reason = cause instanceof Error ? cause.message || (cause as NodeJS.ErrnoException).code : cause;
    return new LockUnavailableError(`The lock backend is unavailable: ${String(reason)}`, { cause });
  }
}

/** The lease ended while its holder was at work, so another may have held the lock meanwhile. */
export class LockLostError<Result = unknown> extends LockError {
  override name = 'LockLostError';

  constructor(
    readonly key: string,
    readonly reason: LossReason,
    /** What the callback returned, if it ran. */
    readonly result?: Result,
  ) {
    super(`The lock "${key}" was lost: ${LOSSES[reason]}`);
  }
}

/** A key, an option or a call that cannot work. Trying again will not help. */
export class LockUsageError extends LockError {
  override name = 'LockUsageError';
}

const LOSSES = {
  expired: 'its lease ran out',
  revoked: 'the backend no longer has it for this holder',
  maxHold: 'it was held for longer than maxHoldMs',
  shutdown: 'it was still held when shutdownWaitMs had passed',
};

export type LossReason = keyof typeof LOSSES;
