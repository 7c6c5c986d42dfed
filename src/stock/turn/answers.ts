import { scopedKey } from '../rules/commands.js';
import { changedSomething, refuse, type Result } from '../rules/results.js';
import type { Position, StockStore } from '../store/store.js';
import type { PendingCommand } from './pending-command.js';

export const NOT_REPLICATED = "Too few of the store's replicas answered in time.";

/** These refusals do not tell the caller that its idempotency key is unused. */
const SAYS_NOTHING_OF_KEY = ['busy', 'idempotency_key_reused'];

/**
 * Gives each caller its result, once no failover can make it untrue. `position` is where the log stands after
 * these results. Returns the commands that were deferred.
 */
export function answer(
  store: StockStore,
  productId: string,
  batch: PendingCommand[],
  results: Result[],
  position: Position,
): PendingCommand[] {
  const answered = batch.filter((_, i) => results[i]!.kind !== 'deferred');
  const answers = results.filter((result) => result.kind !== 'deferred');
  const resolveAll = (): void => answered.forEach((pending, i) => pending.resolve(answers[i]!));

  if (store.waitsForReplicas && answers.some((result, i) => mustBeDurable(answered[i]!, result))) {
    // The next turn does not wait for this.
    void store
      .awaitDurable(productId, position, keysCalledUnused(answered, answers))
      .then((durable) =>
        durable ? resolveAll() : answerAsUnknown(answered, answers, store.replicaFault ?? NOT_REPLICATED),
      );
  } else {
    // Writing a crowd's answers takes a while, so the release of the lock goes out first.
    setImmediate(resolveAll);
  }
  return answered.length === batch.length ? [] : batch.filter((_, i) => results[i]!.kind === 'deferred');
}

/** Answers commands whose commit may or may not last. Those that changed nothing are simply busy. */
export function answerAsUnknown(batch: PendingCommand[], results: Result[], cause: string): void {
  const detail = `${cause} This may have taken effect: repeat it, with the same Idempotency-Key if it had one.`;
  batch.forEach(({ resolve }, i) => {
    const result = results[i]!;
    if (!changedSomething(result)) resolve(refuse('busy', cause));
    else
      resolve(
        refuse('outcome_unknown', detail, result.kind === 'order' ? { orderId: result.order.id } : undefined),
      );
  });
}

/**
 * A refusal of a command with a key counts too, because it tells the caller that an earlier try left no order.
 * An entry's key is its buyer: `unknown_entry` after a withdrawal in doubt says that the withdrawal took effect.
 */
function mustBeDurable({ command }: PendingCommand, result: Result): boolean {
  if (result.kind !== 'refused' || result.order) return true;
  if (result.code === 'unknown_entry' || result.code === 'already_entered') return true;
  // A primary that has been replaced would deny the orders and the products of the new one.
  if (result.code === 'unknown_order' || result.code === 'unknown_product') return true;
  return result.code !== 'busy' && scopedKey(command) !== undefined;
}

/** A batch that wrote needs none checked, because its commit proves that it read from the real master. */
function keysCalledUnused(batch: PendingCommand[], results: Result[]): string[] {
  if (results.some(changedSomething)) return [];
  return results.flatMap((result, i) => {
    const callsUnused =
      result.kind === 'refused' && !result.order && !SAYS_NOTHING_OF_KEY.includes(result.code);
    return (callsUnused && scopedKey(batch[i]!.command)) || [];
  });
}
