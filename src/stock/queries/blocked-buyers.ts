import { Inject, Injectable } from '@nestjs/common';
import pMap from 'p-map';
import { SeckillError } from '../../contract/errors.js';
import type { BlockedBuyerView, Page } from '../../contract/views.js';
import { MAX_PAGE, type PageQuery } from '../input/inputs.js';
import type { CancelBlocked } from '../rules/commands.js';
import type { Buyer } from '../rules/model.js';
import { INDEX, readSetOf } from '../rules/read-set.js';
import { StockStore, type OrderRange } from '../store/store.js';
import { TurnRunner } from '../turn/turn-runner.js';
import { errorOf, iso } from '../views.js';
import { cursorOfId, idOfCursor, requireDurable, requireProduct } from './checks.js';

const BUYERS_PER_TURN = 200;
const HOLDS_PER_TURN = 1000;
const READS_AT_ONCE = 8;

type Blocked = { buyerId: string } & NonNullable<Buyer['block']>;

/** Lists a product's blocked buyers, and cancels their holds. */
@Injectable()
export class BlockedBuyers {
  constructor(
    @Inject(StockStore) private readonly store: StockStore,
    private readonly turns: TurnRunner,
  ) {}

  async page(productId: string, { cursor, limit }: PageQuery): Promise<Page<BlockedBuyerView>> {
    const { blocked, last } = await this.read(productId, INDEX.blocked, idOfCursor(cursor) ?? '', limit);
    return {
      items: blocked.map(({ buyerId, at, actor, reason }) => ({
        buyerId,
        blockedAt: iso(at),
        actor: actor!,
        reason,
      })),
      next: cursorOfId(last),
    };
  }

  /** The store says whose holds are left, so any instance can go on where another has died. */
  async cancelHolds(productId: string): Promise<void> {
    for (let after: string | null = ''; after !== null;) {
      const { blocked, last } = await this.read(productId, INDEX.pendingBlock, after, BUYERS_PER_TURN);
      const holds = await pMap(blocked, ({ buyerId }) => this.holdsOf(productId, buyerId), {
        concurrency: READS_AT_ONCE,
      });
      const orderNumbers = holds.flat();
      while (orderNumbers.length > HOLDS_PER_TURN)
        await this.cancel(productId, orderNumbers.splice(-HOLDS_PER_TURN), []);
      if (blocked.length > 0)
        await this.cancel(
          productId,
          orderNumbers,
          blocked.map(({ buyerId, at }) => [buyerId, at]),
        );
      after = last;
    }
  }

  private async cancel(
    productId: string,
    orderNumbers: number[],
    finished: CancelBlocked['finished'],
  ): Promise<void> {
    const result = await this.turns.submit(productId, { type: 'cancelBlocked', orderNumbers, finished });
    if (result.kind === 'refused') throw errorOf(productId, result);
  }

  private async holdsOf(productId: string, buyerId: string): Promise<number[]> {
    const numbers: number[] = [];
    for (let after: number | undefined = 0; after !== undefined;) {
      const range: OrderRange = { buyerId, after, limit: MAX_PAGE };
      const { orders } = await this.store.listOrders(productId, range).catch((error: unknown) => {
        if (error instanceof SeckillError) throw error;
        // The audit names a corrupt order. Its buyer's holds are left to lapse, and the others' must not wait.
        return { orders: [] };
      });
      numbers.push(...orders.filter(({ status }) => status === 'held').map(({ number }) => number));
      after = orders[MAX_PAGE - 1]?.number;
    }
    return numbers;
  }

  /** `last` is the buyer after whom the next page starts, or null at the end. */
  private async read(
    productId: string,
    prefix: string,
    after: string,
    limit: number,
  ): Promise<{ blocked: Blocked[]; last: string | null }> {
    const { found } = await this.store.listIndex(productId, { prefix, after, limit: limit + 1 });
    const buyerIds = found.slice(0, limit);
    const { meta, state } = await this.store.read([{ ...readSetOf(productId), buyerIds }])[0]!;
    requireProduct(meta);
    await requireDurable(this.store, meta);
    const blocked = buyerIds.flatMap((buyerId) => {
      const block = state.buyers.get(buyerId)?.block;
      return block ? { buyerId, ...block } : [];
    });
    return { blocked, last: found.length > limit ? buyerIds.at(-1)! : null };
  }
}
