export { default as slotOf } from 'cluster-key-slot';

export const SLOTS = 16_384;

/** The part of `key` by which Redis Cluster places it, if that is not the whole key. */
export function hashTag(key: string): string | undefined {
  return /^[^{]*\{([^}]+)\}/.exec(key)?.[1];
}
