import { Inject } from '@nestjs/common';
import { LockTimeoutError, LockUsageError } from '../errors.js';
import { LockService } from '../lock.service.js';
import { checkOptionNames, CALL_DEFAULTS, refuse, resolveSettings, type LockOptions } from '../options.js';
import { compileKeyTemplate } from './key-template.js';
import { parameterNames } from './parameter-names.js';

/* eslint-disable @typescript-eslint/no-explicit-any -- A decorator cannot see its method's parameter types. */
export type LockKey = string | ((this: any, ...args: any[]) => string);

export interface LockedOptions extends LockOptions {
  /** Called, with the method's arguments, if the lock is not free in time. Its result or error is the call's. */
  onTimeout?: (this: any, error: LockTimeoutError, ...args: any[]) => unknown;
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
export function Locked(key: LockKey, { onTimeout, ...options }: LockedOptions = {}): MethodDecorator {
  return (prototype, name, descriptor: PropertyDescriptor) => {
    const method = descriptor?.value as ((...args: unknown[]) => unknown) | undefined;
    if (typeof prototype === 'function' || typeof method !== 'function') {
      throw new LockUsageError(`@Locked needs an instance method, which ${String(name)} is not`);
    }
    const where = `@Locked on ${prototype.constructor.name}.${String(name)}`;
    const keyOf =
      typeof key === 'function' ? key : compileKeyTemplate(key, parameterNames(prototype, name), where);
    const callOptions = Object.keys(options).length > 0 ? options : undefined;
    checkOptionNames(options);
    resolveSettings(CALL_DEFAULTS, options);

    async function locked(this: { [LOCKS]?: LockService } | undefined, ...args: unknown[]): Promise<unknown> {
      const locks = this?.[LOCKS];
      if (!locks) {
        throw new LockUsageError(
          `${where} has no LockService. Let Nest construct the class (not \`new\` or a factory), ` +
            'and call the method on that instance once its constructor has returned. In a unit test, use attachLocks',
        );
      }
      let entered = false;
      const work = (): unknown => {
        entered = true;
        return method!.apply(this, args);
      };
      try {
        return await locks.withLock(keyOf.apply(this, args), work, callOptions);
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
