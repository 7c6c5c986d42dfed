// What every query checks before it starts, and before it shows anything.
import { busy, invalidRequest, SeckillError } from '../../contract/errors.js';
import { DAMAGED, UNKNOWN_PRODUCT } from '../rules/results.js';
import type { Product } from '../rules/model.js';
import type { ProductMeta, StockStore } from '../store/store.js';
import { NOT_REPLICATED } from '../turn/answers.js';
import { errorOf } from '../views.js';

/** Throws unless the product exists and is whole. */
export function requireProduct({ productId, product, damaged }: ProductMeta): Product {
  if (damaged) throw errorOf(productId, DAMAGED);
  if (!product) throw errorOf(productId, UNKNOWN_PRODUCT);
  return product;
}

/** Showing an order acknowledges it, so this throws unless the replicas have all that was read. */
export async function requireDurable(store: StockStore, { productId, position }: ProductMeta): Promise<void> {
  if (store.waitsForReplicas && !(await store.awaitDurable(productId, position)))
    throw busy(store.replicaFault ?? NOT_REPLICATED);
}

export function cursorMalformed(): SeckillError {
  return invalidRequest('cursor must be the `next` of an earlier page.');
}

export function cursorInvalid(): SeckillError {
  return new SeckillError('cursor_invalid', 'The log no longer has that place. Read it from the start.');
}

/** A cursor that stands for an id, which can be any text. */
export function cursorOfId(id: string | null): string | null {
  return id === null ? null : Buffer.from(id).toString('base64url');
}

export function idOfCursor(cursor: string | undefined): string | null {
  return cursor === undefined ? null : Buffer.from(cursor, 'base64url').toString();
}

/** Refuses a long job while too many of its kind are running. */
export class JobLimit {
  private running = 0;

  constructor(
    private readonly kind: string,
    private readonly limit: number,
  ) {}

  /** Counts a job as running, until the function that it returns is called. */
  start(): () => void {
    if (this.running >= this.limit)
      throw busy(`This instance is already running ${this.limit} ${this.kind}.`);
    this.running++;
    return () => void this.running--;
  }
}
