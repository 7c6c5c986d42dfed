import { SeckillError } from '../../contract/errors.js';

/** The store's server could not be asked, or refused. Nothing was written. */
export class StoreUnavailableError extends SeckillError {
  constructor(storeName: string, cause: unknown) {
    super('busy', `${storeName} is not available.`, undefined, { cause });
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
