import type { LockDriver, LockRequest } from '../../src/lock/index.js';
import type { Faults, Network } from './network.js';
import type { Process } from './scheduler.js';

/** Leases on a server that sometimes ends one early, and sometimes grants a lock that is taken. */
export class LockServer {
  /** When each holder's lease ends. */
  private readonly leases = new Map<LockRequest, number>();
  private tokens = 0;

  constructor(
    private readonly network: Network,
    private readonly faults: Faults,
  ) {}

  driverFor(instance: Process): LockDriver {
    return {
      claim: (request) => ({
        attempt: () => this.network.call(instance, () => this.attempt(request)),
        renew: () => this.network.call(instance, () => this.renew(request)),
        release: () => this.network.call(instance, () => this.leases.delete(request)),
      }),
      ping: () => Promise.resolve(),
      close: () => Promise.resolve(),
    };
  }

  private attempt(request: LockRequest) {
    for (const [holder, endsAt] of this.leases) {
      if (holder === request || holder.key !== request.key) continue;
      if (endsAt <= Date.now() || this.faults.strikes('lapsed lease')) this.leases.delete(holder);
      else if (!this.faults.strikes('two holders')) return { retryInMs: 40 };
    }
    this.leases.set(request, Date.now() + request.leaseMs);
    return { token: ++this.tokens };
  }

  private renew(request: LockRequest) {
    const isHeld = (this.leases.get(request) ?? 0) > Date.now();
    if (isHeld) this.leases.set(request, Date.now() + request.leaseMs);
    return isHeld;
  }
}
