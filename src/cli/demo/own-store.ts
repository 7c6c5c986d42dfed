import { closeSync, openSync, readFileSync } from 'node:fs';
import { commandLine } from '../wording.js';
import { TetheredProcess, type TetherOptions } from './tethered-process.js';

/** A kind of server that the demo can run for itself: on loopback, and syncing every write to disk. */
export interface StoreProgram {
  name: string;
  /** Where its data is, as the user sees it. */
  folder: string;
  /** What follows `demo` to choose it. */
  demoArgs: string[];
  /** Throws, with what to install, unless it can run here. */
  requireInstalled(): void;
  eraseData(): void;
  url(port: number): string;
  /** Makes its data folder, if there is none. */
  prepare(port: number): { command: string[]; log: string; options?: TetherOptions };
}

/** The demo's own server. */
export class OwnStore {
  readonly url: string;
  readonly process: TetheredProcess;
  private readonly logFile: string;

  constructor(
    readonly program: StoreProgram,
    port: number,
  ) {
    const { command, log, options } = program.prepare(port);
    const output = openSync(log, 'w');
    this.process = new TetheredProcess(command, { ...options, output });
    closeSync(output);
    this.logFile = log;
    this.url = program.url(port);
  }

  async ready(signal: AbortSignal): Promise<void> {
    if (await this.process.started(() => /ready to accept connections/i.test(this.log()), signal)) return;
    const { name, demoArgs } = this.program;
    throw new Error(
      `The demo's ${name} did not start. ${this.lastWords()}\n` +
        `If its data is damaged and you can do without it: ${commandLine('demo', ...demoArgs, '--reset')}`,
    );
  }

  lastWords(): string {
    return `${this.logFile} ends:\n  ${this.log().trimEnd().split('\n').slice(-3).join('\n  ')}`;
  }

  private log(): string {
    return readFileSync(this.logFile, 'utf8');
  }
}
