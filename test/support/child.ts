import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { until } from './until.js';

const running = new Set<ChildProcess>();
process.on('exit', () => running.forEach((child) => child.kill('SIGKILL')));

/** A real process, with its output kept for assertions. */
export class Child {
  readonly process: ChildProcess;
  /** The exit code, or the signal that ended it. */
  readonly exited: Promise<number | string | null>;
  /** Standard output and standard error as they came. */
  output = '';
  stdout = '';

  constructor(command: string, args: string[], options: SpawnOptions = {}) {
    this.process = spawn(command, args, options);
    running.add(this.process);
    this.process.stdout?.setEncoding('utf8').on('data', (text: string) => {
      this.output += text;
      this.stdout += text;
    });
    this.process.stderr?.setEncoding('utf8').on('data', (text: string) => (this.output += text));
    this.process.on('error', (error) => (this.output += error.message));
    this.exited = new Promise((resolve) => {
      this.process.on('close', (code, signal) => {
        running.delete(this.process);
        resolve(code ?? signal);
      });
    });
  }

  get alive() {
    return running.has(this.process);
  }

  /** Waits for `pattern` in the output. Fails with that output if the process ends without printing it. */
  async printed(pattern: RegExp, withinMs?: number) {
    await until(`${pattern}`, () => pattern.test(this.output) || !this.alive, withinMs).catch(
      () => undefined,
    );
    const match = pattern.exec(this.output);
    if (!match) throw new Error(`${this.process.spawnfile} did not print ${pattern}:\n${this.output}`);
    return match;
  }

  freeze() {
    this.process.kill('SIGSTOP');
  }

  thaw() {
    this.process.kill('SIGCONT');
  }

  kill(signal: NodeJS.Signals = 'SIGKILL') {
    this.process.kill(signal);
    return this.exited;
  }
}
