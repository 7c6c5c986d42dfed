import { backfill } from './backfill.js';
import { block, cancelBlocked, unblock } from './blocks.js';
import type { Command } from './commands.js';
import { BY_SYSTEM, Draft } from './draft.js';
import { enter, showWin, withdraw } from './entries.js';
import { announce, expireLapsedHolds } from './holds.js';
import { hasLapsed, type Instant, type Product } from './model.js';
import { changeOrder } from './order-changes.js';
import { create, erase, update } from './product-changes.js';
import { buy } from './purchase.js';
import type { State, Wants } from './read-set.js';
import { changedSomething, DAMAGED, DEFERRED, NOTHING_TO_DO, UNKNOWN_PRODUCT } from './results.js';
import type { Refusal, Result } from './results.js';
import { advanceList, serveList } from './serving.js';
import { restock, setStock } from './stock-changes.js';
import { listGoesFirst } from './waiting-list.js';

/** The records that the batch changed, and at least one event. */
export interface Writes extends Pick<
  Draft,
  'orders' | 'keys' | 'buyers' | 'entries' | 'variants' | 'groups' | 'index' | 'events' | 'notAfter'
> {
  kind: 'write';
  product: Product;
}

/** With `keepsName`, the store remembers that a product of this name was deleted. */
export type Changes = Writes | { kind: 'erase'; keepsName: boolean };

export interface Decision {
  /** One for each command. They are true only if the changes are committed. */
  results: Result[];
  changes: Changes | undefined;
  /** The decision is valid, but left the waiting list unserved. On a state that has this too, it gets further. */
  wants?: Wants;
}

/**
 * Every rule of the sale. First comes what time has brought: expiries, the draw, the end. Then the commands are
 * decided in order, each on what those before it did. Last, the waiting list gets the units that are available.
 */
export function decide(state: State, commands: readonly Command[], now: Instant): Decision {
  const draft = new Draft(state, now);
  if (draft.product && !state.damaged) {
    expireLapsedHolds(draft, draft.product, commands);
    advanceList(draft, draft.product);
  }

  let results: Result[] = [];
  let deferRest = false;
  for (const command of commands) {
    // A commit either writes or erases, so an erasure that follows others leads the next batch.
    if (command.type === 'erase' && results.length > 0) deferRest = true;
    results.push(deferRest || draft.erased ? DEFERRED : apply(draft, command));
  }

  let wants: Wants | undefined;
  if (draft.product?.waitingList && !state.damaged && !draft.erased) {
    draft.cause = BY_SYSTEM;
    wants = serveList(draft, draft.product);
    results = results.map((result) => showWin(draft, result));
  }
  return { results, changes: changesOf(draft), wants };
}

/**
 * Decides a batch while nothing can be written. Replays and refusals are answered from what is stored, and no hold
 * expires. A command that needs a write, or whose answer an expiry could change, gets `reason`.
 */
export function decideReadOnly(
  state: State,
  commands: readonly Command[],
  now: Instant,
  reason: Refusal,
): Decision {
  const moreLapsed = [...state.orders.values()].some(
    (order) => order !== 'unreadable' && hasLapsed(order, now),
  );
  const results = commands.map((command) => {
    const result = apply(new Draft({ ...state, moreLapsed }, now), command);
    return result.kind === 'deferred' || changedSomething(result) ? reason : result;
  });
  return { results, changes: undefined };
}

function apply(draft: Draft, command: Command): Result {
  draft.cause = { actor: command.actor ?? BY_SYSTEM.actor, reason: command.reason };
  if (draft.state.damaged) return command.type === 'erase' && command.force ? erase(draft, command) : DAMAGED;
  if (command.type === 'create') return create(draft, command);
  const { product } = draft;
  if (!product) return UNKNOWN_PRODUCT;
  switch (command.type) {
    case 'buy':
      return buy(draft, product, command);
    case 'enter':
      return enter(draft, product, command);
    case 'withdraw':
      return withdraw(draft, product, command);
    case 'confirm':
    case 'cancel':
    case 'extend':
    case 'refund':
      return changeOrder(draft, product, command);
    case 'update':
    case 'setVariant':
      return update(draft, product, command);
    case 'restock':
      return restock(draft, product, command);
    case 'setStock':
      return setStock(draft, product, command);
    case 'erase':
      return erase(draft, command);
    case 'block':
      return block(draft, product, command);
    case 'unblock':
      return unblock(draft, product, command);
    case 'cancelBlocked':
      return cancelBlocked(draft, product, command);
    case 'announce':
      return announce(draft, product, command);
    case 'backfill':
      return backfill(draft, product, command);
    case 'sweep':
      return draft.state.moreLapsed || listGoesFirst(draft, product) ? DEFERRED : NOTHING_TO_DO;
  }
}

function changesOf(draft: Draft): Changes | undefined {
  const { product, orders, keys, buyers, entries, variants, groups, index, events, notAfter } = draft;
  if (draft.erased) {
    // A damaged product may have lost its count of orders.
    const hasSold = product?.orderCount !== 0 && !product?.rehearsal;
    return { kind: 'erase', keepsName: hasSold || !!product?.reopened };
  }
  if (!product || events.length === 0) return undefined;
  return { kind: 'write', product, orders, keys, buyers, entries, variants, groups, index, events, notAfter };
}
