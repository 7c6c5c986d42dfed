/** Settles as `work` does, or with `late()` once `ms` have passed. */
export function within<Result>(ms: number, work: Promise<Result>, late: () => Result): Promise<Result> {
  if (ms === Infinity) return work;
  return new Promise((resolve) => {
    const timer = setTimeout(() => resolve(Promise.resolve().then(late)), ms);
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
