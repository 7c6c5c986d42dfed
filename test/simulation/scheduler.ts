/** Something with an event loop of its own: an instance, or the world around the instances. */
export interface Process {
  pausedUntil: number;
  /**
   * Nothing leaves a crashed process. It still runs to its end, since a lock callback that never returns would keep
   * its AsyncLocalStorage enabled, and slow every later promise.
   */
  crashed: boolean;
}

interface Task {
  at: number;
  owner: Process;
  run: (() => void) | undefined;
}

export const EPOCH = Date.UTC(2030, 0, 1);

/**
 * A virtual clock for several processes in one. Tasks run one at a time, each with all the promises that it settles,
 * so a timer belongs to the process whose task set it. A paused process gets its tasks late.
 */
export class Scheduler {
  /** Milliseconds since EPOCH. */
  now = 0;
  readonly world: Process = { pausedUntil: 0, crashed: false };
  private current = this.world;
  /** The next task is the last. */
  private readonly tasks: Task[] = [];

  after(ms: number, owner: Process, run: () => void) {
    const task: Task = { at: this.now + ms, owner, run };
    this.insert(task);
    return task;
  }

  sleep(ms: number) {
    return new Promise<void>((resolve) => this.after(ms, this.current, resolve));
  }

  /** Runs `main` with the global timers and clocks replaced, until it has returned or `limitMs` have passed. */
  async run(main: () => Promise<void>, limitMs: number) {
    const { setImmediate: afterPromises } = globalThis;
    const restore = this.replaceGlobals();
    try {
      let done = false;
      const finished = main().finally(() => (done = true));
      finished.catch(() => undefined);
      await new Promise<void>((resolve) => {
        const step = () => (!done && this.now < limitMs && this.runNext() ? afterPromises(step) : resolve());
        afterPromises(step);
      });
      if (done) await finished;
      return done;
    } finally {
      restore();
    }
  }

  private runNext() {
    for (let task; (task = this.tasks.pop());) {
      if (!task.run) continue;
      if (task.owner.pausedUntil > task.at) {
        task.at = task.owner.pausedUntil;
        this.insert(task);
        continue;
      }
      this.now = task.at;
      this.current = task.owner;
      task.run();
      return true;
    }
    return false;
  }

  private insert(task: Task) {
    this.tasks.splice(this.tasks.findLastIndex(({ at }) => at > task.at) + 1, 0, task);
  }

  private replaceGlobals() {
    const schedule = (ms: number, run: () => void) => {
      const timer = { task: this.after(ms, this.current, run), unref: () => timer };
      return timer;
    };
    const cancel = (timer?: { task: Task }) => timer && (timer.task.run = undefined);
    const replacements = {
      setTimeout: (run: () => void, ms = 0) => schedule(Math.max(1, Math.ceil(ms)), run),
      setImmediate: (run: () => void) => schedule(0, run),
      clearTimeout: cancel,
      clearImmediate: cancel,
      performance: { now: () => this.now },
    };
    const originals = Object.fromEntries(
      Object.keys(replacements).map((name) => [name, Reflect.get(globalThis, name)]),
    );
    const { now } = Date;
    Object.assign(globalThis, replacements);
    Date.now = () => EPOCH + this.now;
    return () => {
      Object.assign(globalThis, originals);
      Date.now = now;
    };
  }
}
