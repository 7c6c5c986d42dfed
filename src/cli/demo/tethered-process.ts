import { spawn, type ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';

/**
 * The shell becomes the program, and leaves behind a watcher of its standard input. That pipe closes
 * however this process ends, even by SIGKILL, and the watcher then stops the program.
 */
const TETHER = 'exec 3<&0; (read -r _ <&3; kill $$) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-';

const START_LIMIT_MS = 120_000;
const STOP_LIMIT_MS = 15_000;
const POLL_MS = 25;

/** A server that does not outlive this process. */
export class TetheredProcess {
  readonly exited: Promise<void>;
  running = true;
  private readonly child: ChildProcess;

  constructor(command: string[], options: { env?: NodeJS.ProcessEnv; output?: number } = {}) {
    const output = options.output ?? 'inherit';
    // Detached, so that Ctrl-C reaches only the demo, which stops the instances before their Redis.
    this.child = spawn('/bin/sh', ['-c', TETHER, 'sh', ...command], {
      env: options.env,
      stdio: ['pipe', output, output],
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
    this.child.kill();
    const overdue = setTimeout(() => this.child.kill('SIGKILL'), STOP_LIMIT_MS);
    await this.exited;
    clearTimeout(overdue);
  }
}
