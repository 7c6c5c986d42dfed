/**
 * A server that was restarted or replaced may have forgotten locks whose holders are still at work. So its grants do
 * not count until a lease has passed since `replacedAt`, when this process found the change.
 */
export function refuseWhileLeasesRun(replacedAt: number, leaseMs: number): void {
  const leftMs = Math.ceil(replacedAt + leaseMs - performance.now());
  if (leftMs <= 0) return;
  throw new Error(
    `its server was restarted or replaced, so an earlier holder may have this lock for ${leftMs} ms more`,
  );
}
