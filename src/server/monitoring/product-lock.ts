import { subscribe } from 'node:diagnostics_channel';
import {
  LOCK_CHANNELS,
  type LockAcquiredEvent,
  type LockLostEvent,
  type LockReleasedEvent,
  type LockTimedOutEvent,
} from '../../lock/index.js';
import { PROBE_LOCK_PREFIX } from '../../stock/lock-probe.js';
import { recording } from './recording.js';

interface LockEvents {
  acquired: LockAcquiredEvent;
  released: LockReleasedEvent;
  timedOut: LockTimedOutEvent;
  lost: LockLostEvent;
}

/** Listens to the products' locks alone: the webhook deliverer holds its own for days. */
export function onProductLock<Name extends keyof LockEvents>(
  name: Name,
  listener: (event: LockEvents[Name]) => void,
): void {
  subscribe(LOCK_CHANNELS[name], (message) => {
    const event = message as LockEvents[Name];
    if (recording.enabled && event.key.startsWith('lock:') && !event.key.startsWith(PROBE_LOCK_PREFIX))
      listener(event);
  });
}
