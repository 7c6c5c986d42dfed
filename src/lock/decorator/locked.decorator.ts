import { types } from 'node:util';
import { Inject } from '@nestjs/common';
import { isObservable } from 'rxjs';
import type { HeldLease } from '../core/held-lease.js';
import { LockLostError, LockTimeoutError, LockUsageError } from '../errors.js';
import { LockService } from '../lock.service.js';
import { DEFAULT_TERMS, refuse, resolveTerms, type LockOptions } from '../options.js';
import { compileKeyTemplate } from './key-template.js';
import { parameterNames } from './parameter-names.js';

/* eslint-disable @typescript-eslint/no-explicit-any -- A decorator cannot see its method's parameter types. */
export type LockKey = string | ((this: any, ...args: any[]) => string);

export interface LockedOptions extends LockOptions {
  /** Called, with the method's arguments, if the lock is not free in time. Its result or error is the call's. */
  onTimeout?: (this: any, error: LockTimeoutError, ...args: any[]) => unknown;
  /**
   * False runs the method outside the lock's AsyncLocalStorage, which before Node 24 slows every promise of the process.
   * The call then re-enters no lock, nothing inside it re-enters this one, and `current()` does not show it. Default true.
   */
  asyncContext?: boolean;
}
/* eslint-enable @typescript-eslint/no-explicit-any */

/** Nest injects the application's own LockService here, so the class declares nothing and nothing is global. */
const LOCKS = Symbol('the LockService of @Locked');

/**
 * Gives `@Locked` its LockService on an instance that Nest did not construct, and returns that instance.
 *
 * @example const stock = attachLocks(new StockService(), await LockService.create({ url: 'memory:' }));
 */
export function attachLocks<Instance extends object>(instance: Instance, locks: LockService): Instance {
  if (typeof locks?.withLock !== 'function') refuse('What attachLocks attaches', 'a LockService', locks);
  return Object.assign(instance, { [LOCKS]: locks });
}

/**
 * Runs a method of a controller or provider while holding a lock. Declare it `async`: it now returns a promise.
 *
 * @example
 * class Stock { \@Locked('lock:<productId>') async deduct(productId: string) { … } }
 */
export function Locked(
  key: LockKey,
  { onTimeout, asyncContext = true, ...options }: LockedOptions = {},
): MethodDecorator {
  return (prototype, name, descriptor: PropertyDescriptor) => {
    const method = descriptor?.value as ((...args: unknown[]) => unknown) | undefined;
    if (typeof prototype === 'function' || typeof method !== 'function') {
      throw new LockUsageError(`@Locked needs an instance method, which ${String(name)} is not`);
    }
    const where = `@Locked on ${prototype.constructor.name}.${String(name)}`;
    const keyOf =
      typeof key === 'function' ? key : compileKeyTemplate(key, parameterNames(prototype, name), where);
    const callOptions = Object.keys(options).length > 0 ? options : undefined;
    resolveTerms(DEFAULT_TERMS, options);
    if (typeof asyncContext !== 'boolean') refuse('asyncContext', 'true or false', asyncContext);
    if (!asyncContext && options.reentrant === false)
      throw new LockUsageError(`${where} has reentrant: false, which needs the async context`);

    async function locked(this: { [LOCKS]?: LockService } | undefined, ...args: unknown[]): Promise<unknown> {
      const locks = this?.[LOCKS];
      if (!locks) {
        throw new LockUsageError(
          `${where} has no LockService. Let Nest construct the class (not \`new\` or a factory), ` +
            'and call the method on that instance once its constructor has returned. In a unit test, use attachLocks',
        );
      }
      let entered = false;
      const work = async (): Promise<unknown> => {
        entered = true;
        return refuseLazyResult(await method!.apply(this, args), where);
      };
      try {
        const lockKey = keyOf.apply(this, args);
        if (asyncContext) return await locks.withLock(lockKey, work, callOptions);
        return await runAndRelease((await locks.acquire(lockKey, callOptions)) as HeldLease, work);
      } catch (error) {
        // A timeout from inside the method is about another lock.
        if (!onTimeout || entered || !(error instanceof LockTimeoutError)) throw error;
        return onTimeout.call(this, error, ...args);
      }
    }

    // Routes, guards and Swagger keep their metadata on the function itself.
    for (const entry of Reflect.getOwnMetadataKeys(method)) {
      Reflect.defineMetadata(entry, Reflect.getOwnMetadata(entry, method), locked);
    }
    Object.defineProperties(locked, { name: { value: method.name }, length: { value: method.length } });
    descriptor.value = locked;
    Inject(LockService)(prototype, LOCKS);
  };
}

/** Reports a lost lease as `withLock` does. */
async function runAndRelease(lease: HeldLease, work: () => Promise<unknown>): Promise<unknown> {
  let result: unknown;
  try {
    if (!lease.checkLoss()) result = await work();
  } finally {
    await lease.release();
  }
  const loss = lease.checkLoss();
  if (loss) throw new LockLostError(lease.key, loss, result);
  return result;
}

function refuseLazyResult(result: unknown, where: string): unknown {
  if (!isObservable(result) && !types.isGeneratorObject(result)) return result;
  throw new LockUsageError(
    `${where} returned an Observable or a generator, whose work would run after the release. ` +
      'Await the work inside the method, as with lastValueFrom',
  );
}
