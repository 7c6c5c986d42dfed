// The lock without Nest, which the small package exports as `nest-seckill-lock/core`.
export type {
  Claim,
  Grant,
  KeyReport,
  LockDriver,
  LockHolder,
  LockInspection,
  LockMode,
  LockRequest,
  LockTerms,
  Refusal,
} from '../driver.js';
export { checkLockUrl } from '../drivers/backends.js';
export { MemoryLockDriver } from '../drivers/memory/memory-driver.js';
export {
  LockError,
  LockLostError,
  LockTimeoutError,
  LockUnavailableError,
  LockUsageError,
  type LossReason,
} from '../errors.js';
export { LOCK_CHANNELS } from '../events.js';
export type { LockAcquiredEvent, LockLostEvent, LockReleasedEvent, LockTimedOutEvent } from '../events.js';
export type { Lease } from '../lease.js';
export { LockService } from '../lock.service.js';
export type { LockModuleOptions, LockOptions } from '../options.js';
