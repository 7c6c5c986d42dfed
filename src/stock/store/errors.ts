import { SeckillError } from '../../contract/errors.js';
import type { Diagnosis } from './services.js';

/** The store's server could not be asked, or refused. Nothing was written. */
export class StoreUnavailableError extends SeckillError {
  constructor(storeName: string, cause: unknown) {
    super('busy', `${storeName} is not available.`, undefined, { cause });
  }
}

/** The store is not fit to sell from. The message has each cause and its cure. Nothing was written. */
export class StoreRefusedError extends SeckillError {
  constructor(findings: Diagnosis[]) {
    super('busy', [...new Set(findings.map(({ found, risk, fix }) => `${found} ${risk} ${fix}`))].join(' '));
  }
}

export class NewerFormatError extends SeckillError {
  constructor(storeName: string, found: string, known: number) {
    super(
      'busy',
      `${storeName} holds data in format ${found}, and this version knows only ${known}. Upgrade nest-seckill.`,
    );
  }
}
