import { subscribe } from 'node:diagnostics_channel';
import * as Lock from '../../lock/index.js';
import { PROBE_LOCK_PREFIX } from '../../stock/lock-probe.js';
import { randomId } from '../../stock/random-id.js';

/** The ids of the warm-up's products start with this, and no real one does. */
export const WARM_UP_PREFIX = `warm-up-${randomId()}-`;

const UNCOUNTED = [PROBE_LOCK_PREFIX, `lock:${WARM_UP_PREFIX}`];

interface LockEvents {
  acquired: Lock.LockAcquiredEvent;
  released: Lock.LockReleasedEvent;
  timedOut: Lock.LockTimedOutEvent;
  lost: Lock.LockLostEvent;
}

/** Listens to the products' locks alone: the webhook deliverer holds its own for days. */
export function onProductLock<Name extends keyof LockEvents>(
  name: Name,
  listener: (event: LockEvents[Name]) => void,
): void {
  subscribe(Lock.LOCK_CHANNELS[name], (message) => {
    const event = message as LockEvents[Name];
    if (event.key.startsWith('lock:') && !UNCOUNTED.some((prefix) => event.key.startsWith(prefix)))
      listener(event);
  });
}
