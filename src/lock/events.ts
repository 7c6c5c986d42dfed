import { channel } from 'node:diagnostics_channel';
import type { LockMode } from './driver.js';
import type { LossReason } from './errors.js';

/**
 * Names for `node:diagnostics_channel`. Each `acquired` is followed by one `released` or one `lost`.
 * Re-entry publishes neither.
 *
 * @example subscribe(LOCK_CHANNELS.acquired, (event) => waits.observe((event as LockAcquiredEvent).waitedMs));
 */
export const LOCK_CHANNELS = {
  acquired: 'nest-seckill:lock:acquired',
  released: 'nest-seckill:lock:released',
  timedOut: 'nest-seckill:lock:timed-out',
  lost: 'nest-seckill:lock:lost',
} as const;

export interface LockTimedOutEvent {
  /** Without the module's `keyPrefix`. */
  key: string;
  mode: LockMode;
  waitedMs: number;
}

export interface LockAcquiredEvent extends LockTimedOutEvent {
  token: number;
}

export interface LockReleasedEvent extends LockAcquiredEvent {
  heldMs: number;
}

export interface LockLostEvent extends LockReleasedEvent {
  reason: LossReason;
}

interface Publisher<Event> {
  readonly hasSubscribers: boolean;
  publish(event: Event): void;
}

export const events: {
  acquired: Publisher<LockAcquiredEvent>;
  released: Publisher<LockReleasedEvent>;
  timedOut: Publisher<LockTimedOutEvent>;
  lost: Publisher<LockLostEvent>;
} = {
  acquired: channel(LOCK_CHANNELS.acquired),
  released: channel(LOCK_CHANNELS.released),
  timedOut: channel(LOCK_CHANNELS.timedOut),
  lost: channel(LOCK_CHANNELS.lost),
};

/** `released` is left out, because its caller publishes it, in its own async context. */
export const hasSubscribers = (): boolean =>
  events.acquired.hasSubscribers || events.timedOut.hasSubscribers || events.lost.hasSubscribers;
