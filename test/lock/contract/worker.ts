import { fileURLToPath } from 'node:url';
import type { LockModuleOptions } from '../../../src/lock/index.js';
import { Child } from '../../support/child.js';
import { until } from '../../support/until.js';
import { PATIENT } from '../support.js';

const FIXTURE = fileURLToPath(new URL('./worker.fixture.js', import.meta.url));

/** A separate process that uses the lock. Closing its input shuts its application down. */
export class Worker extends Child {
  private asked = 0;

  constructor(options: LockModuleOptions) {
    super(process.execPath, ['--import', 'tsx', FIXTURE, JSON.stringify({ ...PATIENT, ...options })]);
    this.process.stdin!.on('error', () => undefined);
  }

  async ready() {
    await until('the worker to reach its backend', () => this.ask('ping').then(() => true), 50_000);
  }

  async ask(command: string, ...args: unknown[]) {
    const id = ++this.asked;
    this.process.stdin!.write(`${JSON.stringify([id, command, ...args])}\n`);
    const [, answer] = await this.printed(new RegExp(`^answer ${id} (.*)\\n`, 'm'));
    const { result, error } = JSON.parse(answer!);
    if (error) throw new Error(error);
    return result;
  }
}
