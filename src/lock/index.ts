export * from './core/index.js';
export { attachLocks, Locked, type LockedOptions, type LockKey } from './decorator/locked.decorator.js';
export { LockExceptionFilter } from './lock-exception.filter.js';
export { LockModule } from './lock.module.js';
