import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * The shell becomes the program, and leaves behind a watcher of its standard input. That pipe closes
 * however this process ends, even by SIGKILL, and the watcher then stops the program.
 */
const tether = (signal: NodeJS.Signals): string =>
  `exec 3<&0; (read -r _ <&3; kill -s ${signal.slice(3)} $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-`;

const START_LIMIT_MS = 120_000;
const STOP_LIMIT_MS = 15_000;
const POLL_MS = 25;

export interface TetherOptions extends Pick<SpawnOptions, 'env' | 'cwd' | 'uid' | 'gid'> {
  /** A file descriptor for all that it prints. */
  output?: number;
  stopSignal?: NodeJS.Signals;
}

/** A server that does not outlive this process. */
export class TetheredProcess {
  readonly exited: Promise<void>;
  running = true;
  private readonly child: ChildProcess;
  private readonly stopSignal: NodeJS.Signals;

  constructor(command: string[], { output, stopSignal = 'SIGTERM', ...options }: TetherOptions = {}) {
    this.stopSignal = stopSignal;
    // Detached, so that Ctrl-C reaches only the demo, which stops the instances before their store.
    this.child = spawn('/bin/sh', ['-c', tether(stopSignal), 'sh', ...command], {
      ...options,
      stdio: ['pipe', output ?? 'inherit', output ?? 'inherit'],
      detached: true,
    });
    this.exited = new Promise((resolve) => {
      const ended = (): void => {
        this.running = false;
        resolve();
      };
      this.child.once('exit', ended).once('error', ended);
    });
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /** False if it exits, or takes too long, before `isReady` says yes. */
  async started(
    isReady: () => boolean | Promise<boolean>,
    signal: AbortSignal,
    withinMs = START_LIMIT_MS,
  ): Promise<boolean> {
    const deadline = performance.now() + withinMs;
    while (this.running && performance.now() < deadline) {
      if (await isReady()) return true;
      await sleep(POLL_MS, undefined, { signal });
    }
    return false;
  }

  async stop(): Promise<void> {
    this.child.kill(this.stopSignal);
    const overdue = setTimeout(() => this.child.kill('SIGKILL'), STOP_LIMIT_MS);
    await this.exited;
    clearTimeout(overdue);
  }
}
