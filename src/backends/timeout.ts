function noReply(): never {
  throw new Error('No reply in time');
}

/** Settles as `work` does, or as `onTimeout` does once `ms` have passed. The work is not stopped. */
export function withTimeout<Result>(
  ms: number,
  work: Promise<Result>,
  onTimeout: () => Result = noReply,
): Promise<Result> {
  if (ms === Infinity) return work;
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(Promise.resolve().then(onTimeout)), Math.max(0, ms));
    work.then(
      (result) => {
        clearTimeout(timer);
        resolve(result);
      },
      () => {
        clearTimeout(timer);
        resolve(work);
      },
    );
  });
}

/** The same, with the limit given as a time on `performance.now()`. */
export function withDeadline<Result>(
  deadline: number,
  work: Promise<Result>,
  onTimeout?: () => Result,
): Promise<Result> {
  return withTimeout(deadline - performance.now(), work, onTimeout);
}
