import { AsyncLocalStorage } from 'node:async_hooks';
import type { HeldLease } from './held-lease.js';
import type { ReentryMutex } from './reentry-mutex.js';

/** One running callback of a holder. */
export interface Frame {
  readonly lease: HeldLease;
  readonly parent: Frame | undefined;
  /** False once the callback has finished. Whatever it left running can then no longer re-enter. */
  open: boolean;
  children: ReentryMutex | undefined;
  /** True for a call with `reentrant: false`. Nothing inside it re-enters a lease from outside it. */
  readonly isolated: boolean;
}

/**
 * The storages that no chain is using. Before Node 24 each storage adds its own property to every promise and
 * socket, so a LockService with a new one would make V8 discard the code that it compiled for another.
 */
const idleStorages: AsyncLocalStorage<Frame | undefined>[] = [];

/** Knows which leases the running async call chain holds. */
export class CallChain {
  /** This chain's alone while it has open frames. What an earlier user left in it is closed. */
  private storage!: AsyncLocalStorage<Frame | undefined>;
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

  /** Like `find`, but it does not look past an isolated callback. */
  findToReenter(key: string): Frame | undefined {
    const found = this.find(key);
    if (!found) return undefined;
    for (let frame = this.storage.getStore()!; frame !== found; frame = frame.parent!) {
      if (frame.isolated) return undefined;
    }
    return found;
  }

  open(lease: HeldLease, isolated: boolean): Frame {
    const frame = { lease, parent: this.find(), open: true, children: undefined, isolated };
    if (this.openFrames++ === 0) this.storage = idleStorages.pop() ?? new AsyncLocalStorage();
    return frame;
  }

  run<Result>(frame: Frame, work: (lease: HeldLease) => Result): Result {
    return this.storage.run(frame, work, frame.lease);
  }

  close(frame: Frame): void {
    frame.open = false;
    if (--this.openFrames > 0) return;
    // Before Node 24 an enabled storage slows every promise in the process, so it is on only while needed.
    this.storage.disable();
    idleStorages.push(this.storage);
  }

  /** Runs users' listeners outside every lock. The timer or socket that calls them may belong to any chain. */
  outside(work: () => void): void {
    if (this.openFrames === 0) work();
    else this.storage.run(undefined, work);
  }
}
