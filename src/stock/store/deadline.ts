/** Settles as `work` does, or rejects once `performance.now()` reaches `deadline`. The work is not stopped. */
export function by<T>(deadline: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(
      () => reject(new Error('No reply in time')),
      Math.max(0, deadline - performance.now()),
    );
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
