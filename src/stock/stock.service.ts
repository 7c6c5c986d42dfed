import { Injectable } from '@nestjs/common';
import type * as Input from '../contract/inputs.js';
import type {
  AuditReport,
  EventView,
  OrderView,
  Page,
  ProductView,
  PurchaseView,
  Replayable,
} from '../contract/views.js';
import { readDto, readId, readIdempotencyKey, readNewId } from '../validation/read-dto.js';
import { Auditor } from './audit/auditor.js';
import * as Dto from './inputs.js';
import { EventFeed } from './queries/event-feed.js';
import { OrderCsv } from './queries/order-csv.js';
import { OrderQueries } from './queries/order-queries.js';
import { ProductQueries } from './queries/product-queries.js';
import type { Command, Create, OrderCommand, Restock, SuccessOf, Update } from './rules/commands.js';
import { buyCommand, definitionOf, settingsOf } from './to-command.js';
import { TurnRunner } from './turn/turn-runner.js';
import { errorOf, orderView, productView } from './views.js';

/**
 * The sale, with one method for each route of the HTTP API. Every method checks its input, and rejects with a
 * SeckillError when it is refused. It trusts its caller: who may do what is for your guards to decide.
 *
 * @example const { order } = await this.stock.purchase({ productId: 'shoe', buyerId: user.id, idempotencyKey });
 */
@Injectable()
export class StockService {
  // These are truly private, since a logged provider would otherwise show the store's password.
  readonly #turns: TurnRunner;
  readonly #products: ProductQueries;
  readonly #orders: OrderQueries;
  readonly #csv: OrderCsv;
  readonly #feed: EventFeed;
  readonly #auditor: Auditor;

  /** @internal */
  constructor(
    turns: TurnRunner,
    products: ProductQueries,
    orders: OrderQueries,
    csv: OrderCsv,
    feed: EventFeed,
    auditor: Auditor,
  ) {
    this.#turns = turns;
    this.#products = products;
    this.#orders = orders;
    this.#csv = csv;
    this.#feed = feed;
    this.#auditor = auditor;
  }

  async purchase(input: Input.PurchaseInput): Promise<Replayable<PurchaseView>> {
    const [fields, key] = splitKey(input);
    const purchase = readDto(Dto.PurchaseDto, fields);
    const { order, remaining, repeated } = await this.#run(purchase.productId, buyCommand(purchase, key));
    return { order: orderView(purchase.productId, order), remaining, replayed: repeated };
  }

  /** Repeating it with the same fields changes nothing. */
  async createProduct(productId: string, input: Input.CreateProductInput): Promise<Replayable<ProductView>> {
    return await this.#changeProduct(readNewId('productId', productId), {
      type: 'create',
      definition: definitionOf(readDto(Dto.CreateProductDto, input)),
    });
  }

  async getProduct(productId: string): Promise<ProductView> {
    return await this.#products.find(readId('productId', productId));
  }

  async listProducts(page: Input.PageInput = {}): Promise<Page<ProductView>> {
    return await this.#products.page(readDto(Dto.PageQuery, page));
  }

  async updateProduct(productId: string, input: Input.UpdateProductInput): Promise<ProductView> {
    const command: Update = { type: 'update', settings: settingsOf(readDto(Dto.UpdateProductDto, input)) };
    return productView(readId('productId', productId), await this.#run(productId, command));
  }

  async restock(productId: string, input: Input.RestockInput): Promise<Replayable<ProductView>> {
    const [fields, key] = splitKey(input);
    return await this.#changeProduct(productId, {
      type: 'restock',
      delta: readDto(Dto.RestockDto, fields).delta,
      key,
    });
  }

  async deleteProduct(productId: string, input: Input.DeleteProductInput = {}): Promise<void> {
    await this.#run(productId, { type: 'erase', force: readDto(Dto.DeleteProductQuery, input).force });
  }

  async getOrder(productId: string, orderId: string, owner: Input.OwnerInput = {}): Promise<OrderView> {
    const { buyerId } = readDto(Dto.OwnerDto, owner);
    return await this.#orders.find(readId('productId', productId), readId('orderId', orderId), buyerId);
  }

  async listOrders(productId: string, search: Input.OrdersInput = {}): Promise<Page<OrderView>> {
    return await this.#orders.page(readId('productId', productId), readDto(Dto.OrdersQuery, search));
  }

  /** Every order as CSV, in pieces. A refusal comes before the first piece. */
  async *exportOrders(productId: string): AsyncGenerator<string> {
    yield* this.#csv.chunks(readId('productId', productId));
  }

  async confirm(productId: string, orderId: string, input: Input.ConfirmInput = {}): Promise<OrderView> {
    const { reference = null } = readDto(Dto.ConfirmDto, input);
    return await this.#changeOrder(productId, { type: 'confirm', orderId, reference });
  }

  async cancel(productId: string, orderId: string, owner: Input.OwnerInput = {}): Promise<OrderView> {
    return await this.#changeOrder(productId, {
      type: 'cancel',
      orderId,
      onlyFor: readDto(Dto.OwnerDto, owner).buyerId,
    });
  }

  async extend(productId: string, orderId: string, input: Input.ExtendInput): Promise<OrderView> {
    const expiresAt = readDto(Dto.ExtendDto, input).expiresAt.getTime();
    return await this.#changeOrder(productId, { type: 'extend', orderId, expiresAt });
  }

  async refund(productId: string, orderId: string): Promise<OrderView> {
    return await this.#changeOrder(productId, { type: 'refund', orderId });
  }

  /** In commit order. `next` is always the place to resume from. */
  async listEvents(productId: string, page: Input.PageInput = {}): Promise<Page<EventView>> {
    return await this.#feed.page(readId('productId', productId), readDto(Dto.PageQuery, page));
  }

  async audit(productId: string): Promise<AuditReport> {
    return await this.#auditor.audit(readId('productId', productId));
  }

  async #changeProduct(productId: string, command: Create | Restock): Promise<Replayable<ProductView>> {
    const result = await this.#run(productId, command);
    return { ...productView(readId('productId', productId), result), replayed: result.repeated };
  }

  async #changeOrder(productId: string, command: OrderCommand): Promise<OrderView> {
    const { order } = await this.#run(productId, { ...command, orderId: readId('orderId', command.orderId) });
    return orderView(readId('productId', productId), order);
  }

  async #run<C extends Command>(productId: string, command: C): Promise<SuccessOf<C>> {
    const id = readId('productId', productId);
    const result = await this.#turns.submit(id, command);
    if (result.kind === 'refused') throw errorOf(id, result);
    return result;
  }
}

/** Over HTTP the idempotency key is a header, so it is no field of a DTO. */
function splitKey(input: Input.Idempotent | undefined): [fields: object, key: string | undefined] {
  const { idempotencyKey, ...fields } = input ?? {};
  return [fields, readIdempotencyKey('idempotencyKey', idempotencyKey)];
}
