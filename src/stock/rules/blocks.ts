// A block takes effect in one commit. The buyers' holds are cancelled afterwards, so no freed unit can reach one of them.
import type { Block, CancelBlocked, Unblock } from './commands.js';
import type { Draft } from './draft.js';
import { removeEntry } from './entries.js';
import { isCounted } from './holds.js';
import type { Buyer, Product } from './model.js';
import { INDEX } from './read-set.js';
import { DONE, NOTHING_TO_DO, type Result } from './results.js';
import { isListClosed } from './waiting-list.js';

export function block(draft: Draft, product: Product, command: Block): Result {
  const buyerIds = [...new Set(command.buyerIds)].filter((buyerId) => !draft.buyer(buyerId).block);
  if (buyerIds.length > 0) draft.emit({ type: 'product.buyers_blocked', changes: { buyerIds } });
  for (const buyerId of buyerIds) {
    const pending = (product.held > 0 && draft.buyer(buyerId).units > 0) || undefined;
    setBlock(draft, product, buyerId, { ...draft.cause, at: draft.now, pending });
    const entry = draft.waitingEntry(buyerId);
    if (entry && !isListClosed(product, draft.now)) removeEntry(draft, entry);
  }
  return { kind: 'block', blocked: buyerIds.length, repeated: buyerIds.length === 0 };
}

export function unblock(draft: Draft, product: Product, { buyerId }: Unblock): Result {
  if (!draft.buyer(buyerId).block) return NOTHING_TO_DO;
  setBlock(draft, product, buyerId, undefined);
  draft.emit({ type: 'product.buyer_unblocked', changes: { buyerId } });
  return DONE;
}

export function cancelBlocked(
  draft: Draft,
  product: Product,
  { orderNumbers, finished }: CancelBlocked,
): Result {
  let result = NOTHING_TO_DO;
  for (const number of orderNumbers) {
    const order = draft.order(number);
    const block = order?.buyerId && draft.buyer(order.buyerId).block;
    if (!block || order.status !== 'held' || !isCounted(draft, product, order)) continue;
    // The shop itself made this hold, in spite of the block.
    if (order.override && order.createdAt >= block.at) continue;
    draft.cause = { actor: block.actor, reason: block.reason };
    draft.record({ ...order, status: 'cancelled', expiresAt: null });
    result = DONE;
  }
  for (const [buyerId, blockedAt] of finished) {
    const { block } = draft.buyer(buyerId);
    if (!block?.pending || block.at !== blockedAt) continue;
    setBlock(draft, product, buyerId, { ...block, pending: undefined });
    draft.ensureCommit();
    result = DONE;
  }
  return result;
}

function setBlock(draft: Draft, product: Product, buyerId: string, block: Buyer['block']): void {
  const buyer = draft.buyer(buyerId);
  const [wasPending, isPending] = [!!buyer.block?.pending, !!block?.pending];
  draft.buyers.set(buyerId, { ...buyer, block });
  draft.index.set(INDEX.blocked + buyerId, !!block);
  if (wasPending === isPending) return;
  draft.index.set(INDEX.pendingBlock + buyerId, isPending);
  product.pendingBlocks = (product.pendingBlocks ?? 0) + (isPending ? 1 : -1) || undefined;
}
