const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/**
 * Calls `listener` when `signal` aborts, and returns a function that stops listening. All waiters share one real
 * listener, because an AbortSignal searches its list on every change and warns of a leak past ten listeners.
 */
export function onAbort(signal: AbortSignal, listener: () => void): () => void {
  const group = listeners.get(signal) ?? new Set();
  if (group.size === 0) {
    listeners.set(signal, group);
    signal.addEventListener('abort', notifyListeners);
  }
  group.add(listener);
  return () => {
    if (group.delete(listener) && group.size === 0) signal.removeEventListener('abort', notifyListeners);
  };
}

function notifyListeners(this: AbortSignal): void {
  listeners.get(this)?.forEach((listener) => listener());
}
