import { DAMAGED, DEFERRED, DONE, UNKNOWN_PRODUCT, type Command, type Result } from './commands.js';
import { Draft, type State } from './draft.js';
import type { Instant, Order, Product, SaleEvent } from './model.js';
import { changeOrder, expireLapsedHolds } from './order-life.js';
import { create, erase, restock, update } from './product-life.js';
import { buy } from './purchase.js';

export interface Writes {
  kind: 'write';
  product: Product;
  orders: ReadonlyMap<number, Order>;
  keys: ReadonlyMap<string, number>;
  buyers: ReadonlyMap<string, number>;
  events: SaleEvent[];
  notAfter: Instant;
}

export type Changes = Writes | { kind: 'erase' };

export interface Decision {
  /** One for each command. They hold only if the changes are committed. */
  results: Result[];
  changes: Changes | undefined;
}

/** Every rule of the sale. Commands are decided in order, each on what those before it did. */
export function decide(state: State, commands: readonly Command[], now: Instant): Decision {
  const draft = new Draft(state, now);
  if (draft.product && !state.damaged) expireLapsedHolds(draft, draft.product);

  const results: Result[] = [];
  let closed = false;
  for (const command of commands) {
    // A commit either writes or erases, so an erasure that follows others leads the next batch.
    if (command.type === 'erase' && results.length > 0) closed = true;
    results.push(closed || draft.erased ? DEFERRED : apply(draft, command));
  }
  return { results, changes: changesOf(draft) };
}

/** Whether the result stands for a change that its own command made. */
export function changedSomething(command: Command, result: Result): boolean {
  return 'repeated' in result ? !result.repeated : command.type === 'erase' && result.kind === 'done';
}

function apply(draft: Draft, command: Command): Result {
  if (draft.state.damaged) return command.type === 'erase' && command.force ? erase(draft, command) : DAMAGED;
  if (command.type === 'create') return create(draft, command);
  const { product } = draft;
  if (!product) return UNKNOWN_PRODUCT;
  switch (command.type) {
    case 'buy':
      return buy(draft, product, command);
    case 'update':
      return update(draft, product, command);
    case 'restock':
      return restock(draft, product, command);
    case 'erase':
      return erase(draft, command);
    case 'sweep':
      return draft.state.moreLapsed ? DEFERRED : DONE;
    default:
      return changeOrder(draft, product, command);
  }
}

function changesOf({ erased, product, orders, keys, buyers, events, notAfter }: Draft): Changes | undefined {
  if (erased) return { kind: 'erase' };
  if (!product || events.length === 0) return undefined;
  return { kind: 'write', product, orders, keys, buyers, events, notAfter };
}
