import { Injectable } from '@nestjs/common';
import type * as Input from '../contract/inputs.js';
import { SeckillError } from '../contract/errors.js';
import type { EventPage, EventView } from '../contract/events.js';
import type * as View from '../contract/views.js';
import { Locked } from '../lock/index.js';
import { readDto, readId, readIdempotencyKey, readNewId } from './input/read-dto.js';
import * as Dto from './input/inputs.js';
import type { Command, OrderCommand, ProductCommand } from './rules/commands.js';
import type { Refusal, SuccessOf } from './rules/results.js';
import * as To from './input/to-command.js';
import type { CommandQueue } from './turn/command-queue.js';
import { LOCKED, Turn, type TurnMode } from './turn/turn.js';
import { TurnRunner } from './turn/turn-runner.js';
import { errorOf, orderView, productView } from './views.js';
import { Queries } from './queries/queries.js';

/**
 * The sale, with one method for each route of the HTTP API. Every method checks its input, and rejects with a
 * SeckillError when it is refused. Its caller counts as the shop: who may do what is for your guards to decide.
 *
 * @example const { order } = await this.stock.purchase({ productId: 'shoe', buyerId: user.id, idempotencyKey });
 */
@Injectable()
export class StockService {
  // These are truly private, since a logged provider would otherwise show the store's password.
  readonly #turns: TurnRunner;
  readonly #turn: Turn;
  readonly #read: Queries;

  /** @internal */
  constructor(turns: TurnRunner, turn: Turn, queries: Queries) {
    this.#turns = turns;
    this.#turn = turn;
    this.#read = queries;
    turns.lockedTurn = (productId, queue) => this.lockedTurn(productId, queue);
  }

  /**
   * The way in for a purchase, and for every other change. The command joins the product's next batch, which
   * `lockedTurn` runs. It never rejects: a refusal is a value, since a crowd is mostly refused.
   *
   * @internal
   */
  submit<C extends Command>(
    productId: string,
    command: C,
    isGone?: () => boolean,
  ): Promise<SuccessOf<C> | Refusal> {
    return this.#turns.submit(productId, command, isGone);
  }

  /** Reads, decides and commits one batch. It is taken once the lock is held, so it has everyone who came meanwhile. */
  @Locked('lock:<productId>', { asyncContext: false })
  private async lockedTurn(productId: string, queue: CommandQueue): Promise<TurnMode> {
    return await this.#turn.run(productId, queue, LOCKED);
  }

  async purchase(input: Input.PurchaseInput): Promise<View.Replayable<View.PurchaseView>> {
    const [fields, key] = splitKey(input);
    const purchase = To.readPurchase(fields);
    const { order, remaining, repeated } = await this.#run(
      purchase.productId,
      To.buyCommand(purchase, {}, key),
    );
    return { order: orderView(purchase.productId, order), remaining, replayed: repeated };
  }

  /** Repeating it with the same fields changes nothing. */
  async createProduct(
    productId: string,
    input: Input.CreateProductInput,
  ): Promise<View.Replayable<View.ProductView>> {
    const { reopen, ...fields } = input ?? {};
    const command = To.createCommand(
      readDto(Dto.CreateProductDto, input && fields),
      readDto(Dto.ReopenQuery, { reopen }).reopen,
    );
    return await this.#replayable(readNewId('productId', productId), command);
  }

  async getProduct(productId: string): Promise<View.ProductView> {
    return await this.#read.products.find(readId('productId', productId));
  }

  /** Up to 200 products as anyone may see them, in the order asked for. Unknown ids are left out. */
  async getAvailability(productIds: string[]): Promise<View.AvailabilityView> {
    return {
      items: await this.#read.products.findMany(readDto(Dto.AvailabilityQuery, { ids: productIds }).ids),
    };
  }

  async listProducts(page: Input.PageInput = {}): Promise<View.Page<View.ProductView>> {
    return await this.#read.products.page(readDto(Dto.PageQuery, page));
  }

  async listVariants(
    productId: string,
    search: Input.VariantsInput = {},
  ): Promise<View.Page<View.VariantView>> {
    return await this.#read.products.variants(
      readId('productId', productId),
      readDto(Dto.VariantsQuery, search),
    );
  }

  async updateProduct(productId: string, input: Input.UpdateProductInput): Promise<View.ProductView> {
    return await this.#changeProduct(productId, To.updateCommand(readDto(Dto.UpdateProductDto, input)));
  }

  async restock(productId: string, input: Input.RestockInput): Promise<View.Replayable<View.ProductView>> {
    const [fields, key] = splitKey(input);
    return await this.#replayable(productId, { type: 'restock', ...readDto(Dto.RestockDto, fields), key });
  }

  /** Sets totals as a warehouse counts them. Repeating it changes nothing. */
  async setStock(productId: string, input: Input.StockInput): Promise<View.ProductView> {
    return await this.#changeProduct(productId, To.stockCommand(readDto(Dto.StockDto, input)));
  }

  /** Adds a variant with no units, or changes its price. */
  async setVariant(
    productId: string,
    variantId: string,
    input: Input.VariantInput = {},
  ): Promise<View.ProductView> {
    const fields = readDto(Dto.SetVariantDto, input);
    return await this.#changeProduct(productId, {
      type: 'setVariant',
      variantId: readNewId('variantId', variantId),
      ...fields,
    });
  }

  async deleteProduct(productId: string, input: Input.DeleteProductInput = {}): Promise<void> {
    const { ifFirstEvent, ...query } = readDto(Dto.DeleteProductQuery, input);
    if (ifFirstEvent && ifFirstEvent !== (await this.listEvents(productId, { limit: 1 })).items[0]?.id)
      throw new SeckillError('unknown_product', 'That product is gone, and a newer one has its name.');
    await this.#run(productId, { type: 'erase', ...query });
  }

  async getOrder(productId: string, orderId: string, owner: Input.OwnerInput = {}): Promise<View.OrderView> {
    const { buyerId } = readDto(Dto.OwnerDto, owner);
    return await this.#read.orders.find(readId('productId', productId), readId('orderId', orderId), buyerId);
  }

  async listOrders(productId: string, search: Input.OrdersInput = {}): Promise<View.Page<View.OrderView>> {
    return await this.#read.orders.page(readId('productId', productId), readDto(Dto.OrdersQuery, search));
  }

  /** In all products. A page looks at 200 of them, so it can be short or empty before the end. */
  async findOrders(search: Input.FindOrdersInput): Promise<View.Page<View.OrderView>> {
    return await this.#read.search.page(readDto(Dto.FindOrdersQuery, search));
  }

  /** What happened to an order, oldest first. */
  async listOrderEvents(
    productId: string,
    orderId: string,
    page: Input.PageInput = {},
  ): Promise<View.Page<EventView>> {
    return await this.#read.orders.events(
      readId('productId', productId),
      readId('orderId', orderId),
      readDto(Dto.PageQuery, page),
    );
  }

  /** Every payment and refund as CSV, in pieces. */
  async *exportLedger(input: Input.LedgerInput = {}): AsyncGenerator<string> {
    yield* this.#read.ledger.chunks(readDto(Dto.LedgerQuery, input));
  }

  /** The orders as CSV, in pieces. A refusal comes before the first piece. */
  async *exportOrders(productId: string, input: Input.ExportInput = {}): AsyncGenerator<string> {
    yield* this.#read.csv.chunks(readId('productId', productId), readDto(Dto.ExportQuery, input));
  }

  async confirm(productId: string, orderId: string, input: Input.ConfirmInput = {}): Promise<View.OrderView> {
    const { reference = null, ...fields } = readDto(Dto.ConfirmDto, input);
    return await this.#changeOrder(productId, { type: 'confirm', orderId, reference, ...fields });
  }

  async cancel(
    productId: string,
    orderId: string,
    input: Input.OwnerInput & Input.Attribution = {},
  ): Promise<View.OrderView> {
    const { buyerId: onlyFor, actor = onlyFor && 'buyer', reason } = readDto(Dto.OwnerDto, input);
    return await this.#changeOrder(productId, { type: 'cancel', orderId, onlyFor, actor, reason });
  }

  async extend(productId: string, orderId: string, input: Input.ExtendInput): Promise<View.OrderView> {
    const { expiresAt, ...by } = readDto(Dto.ExtendDto, input);
    return await this.#changeOrder(productId, {
      type: 'extend',
      orderId,
      expiresAt: expiresAt.getTime(),
      ...by,
    });
  }

  async refund(productId: string, orderId: string, input: Input.RefundInput = {}): Promise<View.OrderView> {
    const [fields, key] = splitKey(input);
    return await this.#changeOrder(productId, To.refundCommand(orderId, readDto(Dto.RefundDto, fields), key));
  }

  /** Enters the draw or the waiting list. Repeating it with the same fields changes nothing. */
  async enter(productId: string, input: Input.EntryInput): Promise<View.Replayable<View.EntryView>> {
    const result = await this.#run(productId, To.enterCommand(readDto(Dto.EntryDto, input)));
    return {
      ...(await this.#read.entries.viewOf(readId('productId', productId), result)),
      replayed: result.repeated,
    };
  }

  async getEntry(productId: string, buyerId: string): Promise<View.EntryView> {
    return await this.#read.entries.find(readId('productId', productId), readId('buyerId', buyerId));
  }

  async withdraw(productId: string, buyerId: string, by: Input.Attribution = {}): Promise<void> {
    await this.#run(productId, {
      type: 'withdraw',
      buyerId: readId('buyerId', buyerId),
      ...readDto(Dto.AttributionDto, by),
    });
  }

  /** Oldest first. */
  async listEntries(productId: string, search: Input.EntriesInput = {}): Promise<View.Page<View.EntryView>> {
    return await this.#read.entries.page(readId('productId', productId), readDto(Dto.EntriesQuery, search));
  }

  /** They can no longer buy or enter. Their entries are withdrawn and their holds cancelled. It is safe to repeat. */
  async blockBuyers(productId: string, input: Input.BlockInput): Promise<View.BlockView> {
    const { blocked } = await this.#run(productId, { type: 'block', ...readDto(Dto.BlockDto, input) });
    // The block is in force whatever becomes of this, and the sweeper cancels any holds that are left.
    await this.#read.blocked.cancelHolds(readId('productId', productId)).catch(() => undefined);
    return { blocked };
  }

  async listBlockedBuyers(
    productId: string,
    page: Input.PageInput = {},
  ): Promise<View.Page<View.BlockedBuyerView>> {
    return await this.#read.blocked.page(readId('productId', productId), readDto(Dto.PageQuery, page));
  }

  async unblockBuyer(productId: string, buyerId: string, by: Input.Attribution = {}): Promise<void> {
    await this.#run(productId, {
      type: 'unblock',
      buyerId: readId('buyerId', buyerId),
      ...readDto(Dto.AttributionDto, by),
    });
  }

  /** In commit order. `next` is always the place to resume from. */
  async listEvents(productId: string, page: Input.PageInput = {}): Promise<EventPage> {
    return await this.#read.feed.page(readId('productId', productId), readDto(Dto.PageQuery, page));
  }

  async audit(productId: string): Promise<View.AuditReport> {
    return await this.#read.auditor.audit(readId('productId', productId));
  }

  async #changeProduct(productId: string, command: ProductCommand): Promise<View.ProductView> {
    const result = await this.#run(productId, command);
    return productView(readId('productId', productId), result, result.now);
  }

  async #replayable(productId: string, command: ProductCommand): Promise<View.Replayable<View.ProductView>> {
    const result = await this.#run(productId, command);
    return { ...productView(readId('productId', productId), result, result.now), replayed: result.repeated };
  }

  async #changeOrder(productId: string, command: OrderCommand): Promise<View.OrderView> {
    const { order } = await this.#run(productId, { ...command, orderId: readId('orderId', command.orderId) });
    return orderView(readId('productId', productId), order);
  }

  async #run<C extends Command>(productId: string, command: C): Promise<SuccessOf<C>> {
    const id = readId('productId', productId);
    command.actor ??= 'shop';
    const result = await this.submit(id, command);
    if (result.kind === 'refused') throw errorOf(id, result);
    return result;
  }
}

/** Over HTTP the idempotency key is a header, so it is no field of a DTO. */
function splitKey(
  input: Input.Idempotent | undefined,
): [fields: Record<string, unknown>, key: string | undefined] {
  const { idempotencyKey, ...fields } = input ?? {};
  return [fields, readIdempotencyKey('idempotencyKey', idempotencyKey)];
}
