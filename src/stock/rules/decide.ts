import {
  DAMAGED,
  DEFERRED,
  DONE,
  UNKNOWN_PRODUCT,
  type Command,
  type Refusal,
  type Result,
} from './commands.js';
import { Draft, type EntryChange } from './draft.js';
import { enter, showWin, withdraw } from './entries.js';
import { hasLapsed, type Instant, type Order, type Product, type SaleEvent } from './model.js';
import { changeOrder, expireLapsedHolds } from './order-changes.js';
import { create, erase, restock, setVariant, update } from './product-changes.js';
import { buy } from './purchase.js';
import type { State, WaitingQuery } from './read-set.js';
import { advanceList, serveList } from './serving.js';
import { listGoesFirst } from './waiting-list.js';

export interface Writes {
  kind: 'write';
  product: Product;
  orders: ReadonlyMap<number, Order>;
  keys: ReadonlyMap<string, number>;
  buyers: ReadonlyMap<string, number>;
  /** By buyer. */
  entries: ReadonlyMap<string, EntryChange>;
  /** There is at least one. */
  events: SaleEvent[];
  notAfter: Instant;
}

export type Changes = Writes | { kind: 'erase' };

export interface Decision {
  /** One for each command. They are true only if the changes are committed. */
  results: Result[];
  changes: Changes | undefined;
  /** The decision is valid, but left the waiting list unserved. On a state with these entries, it serves it too. */
  wants?: WaitingQuery;
}

/**
 * Every rule of the sale. First comes what time has brought: expiries, the draw, the end. Then the commands are
 * decided in order, each on what those before it did. Last, the waiting list gets the units that are available.
 */
export function decide(state: State, commands: readonly Command[], now: Instant): Decision {
  const draft = new Draft(state, now);
  if (draft.product && !state.damaged) {
    expireLapsedHolds(draft, draft.product);
    advanceList(draft, draft.product);
  }

  let results: Result[] = [];
  let deferRest = false;
  for (const command of commands) {
    // A commit either writes or erases, so an erasure that follows others leads the next batch.
    if (command.type === 'erase' && results.length > 0) deferRest = true;
    results.push(deferRest || draft.erased ? DEFERRED : apply(draft, command));
  }

  let wants: WaitingQuery | undefined;
  if (draft.product?.waitingList && !state.damaged && !draft.erased) {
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
  const moreLapsed = [...state.orders.values()].some((order) => hasLapsed(order, now));
  const results = commands.map((command) => {
    const result = apply(new Draft({ ...state, moreLapsed }, now), command);
    return result.kind === 'deferred' || changedSomething(command, result) ? reason : result;
  });
  return { results, changes: undefined };
}

/** Whether the result stands for a change that its own command made. */
export function changedSomething(command: Command, result: Result): boolean {
  return 'repeated' in result ? !result.repeated : result.kind === 'done' && command.type !== 'sweep';
}

function apply(draft: Draft, command: Command): Result {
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
    case 'update':
      return update(draft, product, command);
    case 'restock':
      return restock(draft, product, command);
    case 'setVariant':
      return setVariant(draft, product, command);
    case 'erase':
      return erase(draft, command);
    case 'sweep':
      return draft.state.moreLapsed || listGoesFirst(product, draft.now) ? DEFERRED : DONE;
    default:
      return changeOrder(draft, product, command);
  }
}

function changesOf({
  erased,
  product,
  orders,
  keys,
  buyers,
  entries,
  events,
  notAfter,
}: Draft): Changes | undefined {
  if (erased) return { kind: 'erase' };
  if (!product || events.length === 0) return undefined;
  return { kind: 'write', product, orders, keys, buyers, entries, events, notAfter };
}
