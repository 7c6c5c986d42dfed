const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `listener` when `signal` aborts, and returns a way to stop listening. Any number of waiters share
 * one listener on the signal, whose own list is searched on every change and warns of a leak past ten.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const group = listeners.get(signal) ?? new Set();
  if (group.size === 0) {
    listeners.set(signal, group);
    signal.addEventListener('abort', tellGroup);
  }
  group.add(listener);
  return () => {
    if (group.delete(listener) && group.size === 0) signal.removeEventListener('abort', tellGroup);
  };
}

function tellGroup(this: AbortSignal): void {
  listeners.get(this)?.forEach((listener) => listener());
}
