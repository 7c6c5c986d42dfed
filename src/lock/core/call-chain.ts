import { AsyncLocalStorage } from 'node:async_hooks';
import type { ReentryMutex } from './reentry-mutex.js';

interface ChainLease {
  readonly key: string;
  readonly released: boolean;
}

/** One running callback of a holder. */
export interface Frame<Held = ChainLease> {
  readonly lease: Held;
  readonly parent: Frame<Held> | undefined;
  /** False once the callback has finished. Whatever it left running can then no longer re-enter. */
  open: boolean;
  children: ReentryMutex | undefined;
  /** True for a call with `reentrant: false`. Nothing inside it re-enters a lease from outside it. */
  readonly isolated: boolean;
  /** The async function that awaits the callback, and nothing else. */
  readonly hold: () => Promise<unknown>;
}

/**
 * The storages that no chain is using. Before Node 24 each storage adds its own property to every promise and
 * socket, so a LockService with a new one would make V8 discard the code that it compiled for another.
 */
const idleStorages: AsyncLocalStorage<Frame | undefined>[] = [];

/** Knows which leases the running async call chain holds. */
export class CallChain<Held extends ChainLease> {
  /** This chain's alone while it has open frames. What an earlier user left in it is closed. */
  private storage!: AsyncLocalStorage<Frame | undefined>;
  private openFrames = 0;

  /** The innermost running callback of this chain, for `key` or for any key. */
  find(key?: string): Frame<Held> | undefined {
    let frame = this.innermost();
    while (frame && !(isHolding(frame) && (key ?? frame.lease.key) === frame.lease.key)) frame = frame.parent;
    return frame;
  }

  /** The running callbacks that a call for one of `keys` might re-enter, innermost first. */
  holdersOf(keys: readonly string[]): Frame<Held>[] {
    const holders = [];
    for (let frame = this.innermost(); frame; frame = frame.isolated ? undefined : frame.parent) {
      if (isHolding(frame) && keys.includes(frame.lease.key)) holders.push(frame);
    }
    return holders;
  }

  open(lease: Held, isolated: boolean, hold: () => Promise<unknown>): Frame<Held> {
    const frame = { lease, parent: this.find(), open: true, children: undefined, isolated, hold };
    if (this.openFrames++ === 0) this.storage = idleStorages.pop() ?? new AsyncLocalStorage();
    return frame;
  }

  run(frame: Frame): Promise<unknown> {
    return this.storage.run(frame, frame.hold);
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

  private innermost(): Frame<Held> | undefined {
    return this.openFrames === 0 ? undefined : (this.storage.getStore() as Frame<Held> | undefined);
  }
}

const isHolding = ({ open, lease }: Frame): boolean => open && !lease.released;
