/** A timer that is set for longer than this fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Resolves after `ms`, or as soon as the signal aborts. */
export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : Math.min(ms, MAX_TIMER_MS));
    signal?.addEventListener('abort', wake);
  });
}

/** Waits for `work`. After `ms`, or when the caller's signal aborts, it aborts `controller` and rejects. */
export async function abortAfter<Result>(
  ms: number,
  signal: AbortSignal | undefined,
  controller: AbortController,
  work: Promise<Result>,
): Promise<Result> {
  const finished = new AbortController();
  const finish = (): void => finished.abort();
  if (signal?.aborted) finish();
  signal?.addEventListener('abort', finish);
  try {
    const first = await Promise.race([work.then((result) => ({ result })), sleep(ms, finished.signal)]);
    if (first) return first.result;
    const reason: unknown = signal?.aborted ? signal.reason : new Error(`waited ${Math.round(ms) / 1000} s`);
    controller.abort(reason);
    throw reason;
  } finally {
    signal?.removeEventListener('abort', finish);
    finish();
  }
}
