import { AsyncLocalStorage } from 'node:async_hooks';
import type { HeldLease } from './held-lease.js';
import type { Turnstile } from './turnstile.js';

/** One running callback of a holder. */
export interface Frame {
  readonly lease: HeldLease;
  readonly parent: Frame | undefined;
  /** False once the callback has finished: what it left running is then no longer its child. */
  open: boolean;
  children: Turnstile | undefined;
}

/** Knows which leases the running async call chain holds. */
export class CallChain {
  private readonly storage = new AsyncLocalStorage<Frame | undefined>();
  private openFrames = 0;

  /** The innermost running callback of this chain, for `key` or for any key. */
  find(key?: string): Frame | undefined {
    if (this.openFrames === 0) return undefined;
    let frame = this.storage.getStore();
    while (frame && !(frame.open && !frame.lease.released && (key ?? frame.lease.key) === frame.lease.key)) {
      frame = frame.parent;
    }
    return frame;
  }

  open(lease: HeldLease): Frame {
    const frame = { lease, parent: this.find(), open: true, children: undefined };
    this.openFrames++;
    return frame;
  }

  run<Result>(frame: Frame, work: (lease: HeldLease) => Result): Result {
    return this.storage.run(frame, work, frame.lease);
  }

  close(frame: Frame): void {
    frame.open = false;
    // Before Node 24 the storage slows every promise in the process. With no frame open it has nothing to carry.
    if (--this.openFrames === 0) this.storage.disable();
  }

  /** For calling users' listeners from a timer or socket, which may have been made in anyone's chain. */
  outside(work: () => void): void {
    if (this.openFrames === 0) work();
    else this.storage.run(undefined, work);
  }
}
