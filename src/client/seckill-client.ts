import { invalidRequest, SeckillError, type ErrorCode } from '../contract/errors.js';
import type { EventPage, EventView } from '../contract/events.js';
import type * as Input from '../contract/inputs.js';
import type * as View from '../contract/views.js';
import type { BacklogView } from '../contract/webhooks.js';
import type { CallOptions, SeckillClientOptions } from './options.js';
import { eachItem, followFeed, type FollowInput } from './pages.js';
import { keyed, path, type ApiRequest } from './request.js';
import { Transport } from './transport.js';
import { SaleWatch, type WatchOptions } from './watch.js';

/** An audit reads every event, order and buyer before it answers. Node's fetch waits five minutes at most. */
const AUDIT_LIMITS = { timeoutMs: 300_000, tryTimeoutMs: 300_000 };

/**
 * The sale over HTTP, from Node or a browser, with the methods of StockService. A call that fails for a passing
 * reason is repeated. It rejects with a SeckillError: `outcome_unknown` if the call may have taken effect, and
 * any other code if it did not.
 *
 * @example const { order } = await new SeckillClient({ url, token }).purchase({ productId: 'shoe', buyerId });
 */
export class SeckillClient {
  readonly #http: Transport;
  readonly #options: SeckillClientOptions;

  constructor(options: SeckillClientOptions) {
    this.#http = new Transport(options);
    this.#options = options;
  }

  /** Keeps one buyer's view of one sale up to date, until it is closed. */
  watch(productId: string, options: WatchOptions = {}): SaleWatch {
    const anonymous = new SeckillClient({ ...this.#options, token: undefined });
    return new SaleWatch(this, anonymous, this.#options.token, productId, options);
  }

  /** Without an `idempotencyKey` it makes one, which all its tries share. */
  async purchase(
    input: Input.PurchaseInput,
    call?: CallOptions,
  ): Promise<View.Replayable<View.PurchaseView>> {
    return await this.#replayable({ method: 'POST', path: '/seckill', ...keyed(input) }, call);
  }

  /** Repeating it with the same fields changes nothing. */
  async createProduct(
    productId: string,
    input: Input.CreateProductInput,
    call?: CallOptions,
  ): Promise<View.Replayable<View.ProductView>> {
    const { reopen, ...body } = input ?? {};
    const query = reopen ? { reopen } : {};
    return await this.#create({ method: 'PUT', path: path`/products/${productId}`, query, body }, call);
  }

  async getProduct(productId: string, call?: CallOptions): Promise<View.ProductView> {
    return await this.#get(path`/products/${productId}`, {}, call);
  }

  /** Unknown ids are left out. */
  async getAvailability(productIds: string[], call?: CallOptions): Promise<View.AvailabilityView> {
    // A query string cannot carry an empty list.
    if (Array.isArray(productIds) && productIds.length === 0) return { items: [] };
    return await this.#get('/availability', { ids: productIds }, call);
  }

  async listProducts(page?: Input.PageInput, call?: CallOptions): Promise<View.Page<View.ProductView>> {
    return await this.#get('/products', page, call);
  }

  iterateProducts(start: Input.PageInput = {}, call?: CallOptions): AsyncGenerator<View.ProductView> {
    return eachItem(start, (page) => this.listProducts(page, call));
  }

  async updateProduct(
    productId: string,
    input: Input.UpdateProductInput,
    call?: CallOptions,
  ): Promise<View.ProductView> {
    return await this.#http.json({ method: 'PATCH', path: path`/products/${productId}`, body: input }, call);
  }

  /** The key is the caller's own, since one made here would let a script that is run again add the units twice. */
  async restock(
    productId: string,
    input: Input.RestockInput,
    call?: CallOptions,
  ): Promise<View.Replayable<View.ProductView>> {
    if (input?.idempotencyKey === undefined) {
      throw invalidRequest('A restock needs an idempotencyKey that names the delivery.');
    }
    const route = path`/products/${productId}/restock`;
    return await this.#replayable({ method: 'POST', path: route, ...keyed(input) }, call);
  }

  /** Sets totals as a warehouse counts them. Repeating it changes nothing. */
  async setStock(productId: string, input: Input.StockInput, call?: CallOptions): Promise<View.ProductView> {
    const route = path`/products/${productId}/stock`;
    return await this.#http.json({ method: 'PUT', path: route, body: input }, call);
  }

  async listVariants(
    productId: string,
    search?: Input.VariantsInput,
    call?: CallOptions,
  ): Promise<View.Page<View.VariantView>> {
    // A query string cannot carry an empty list, and without it every variant would match.
    if (search?.ids?.length === 0) return { items: [], next: null };
    return await this.#get(path`/products/${productId}/variants`, search, call);
  }

  iterateVariants(
    productId: string,
    search: Input.VariantsInput = {},
    call?: CallOptions,
  ): AsyncGenerator<View.VariantView> {
    return eachItem(search, (page) => this.listVariants(productId, page, call));
  }

  async setVariant(
    productId: string,
    variantId: string,
    input: Input.VariantInput = {},
    call?: CallOptions,
  ): Promise<View.ProductView> {
    const route = path`/products/${productId}/variants/${variantId}`;
    return await this.#http.json({ method: 'PUT', path: route, body: input }, call);
  }

  /** With `force` it names the product by its first event, so that a repeat cannot erase a new sale of the same name. */
  async deleteProduct(
    productId: string,
    input?: Input.DeleteProductInput,
    call?: CallOptions,
  ): Promise<void> {
    const query = { ...input };
    if (query.force && !query.ifLastEvent && !query.ifFirstEvent) {
      // A damaged product may have no events to read, and must still be deleted.
      const first = await this.listEvents(productId, { limit: 1 }, { ...call, maxTries: 2 }).catch(
        () => undefined,
      );
      query.ifFirstEvent = first?.items[0]?.id;
    }
    const unrepeatable = query.force && !query.ifLastEvent && !query.ifFirstEvent;
    const route = path`/products/${productId}`;
    await this.#http.send(
      { method: 'DELETE', path: route, query, unrepeatable, doneIf: 'unknown_product' },
      call,
    );
  }

  async getOrder(
    productId: string,
    orderId: string,
    owner: Input.OwnerInput = {},
    call?: CallOptions,
  ): Promise<View.OrderView> {
    const buyerId = readOwner(owner);
    const order = await this.#get<View.OrderView>(path`/products/${productId}/orders/${orderId}`, {}, call);
    if (buyerId === undefined || buyerId === order.buyerId) return order;
    throw new SeckillError('unknown_order', 'There is no such order.');
  }

  async listOrders(
    productId: string,
    search?: Input.OrdersInput,
    call?: CallOptions,
  ): Promise<View.Page<View.OrderView>> {
    return await this.#get(path`/products/${productId}/orders`, search, call);
  }

  iterateOrders(
    productId: string,
    search: Input.OrdersInput = {},
    call?: CallOptions,
  ): AsyncGenerator<View.OrderView> {
    return eachItem(search, (page) => this.listOrders(productId, page, call));
  }

  /** Searches every product. A page may be empty and still have a `next`. */
  async findOrders(search: Input.FindOrdersInput, call?: CallOptions): Promise<View.Page<View.OrderView>> {
    return await this.#get('/orders', search, call);
  }

  iterateFoundOrders(search: Input.FindOrdersInput, call?: CallOptions): AsyncGenerator<View.OrderView> {
    return eachItem(search, (page) => this.findOrders(page, call));
  }

  async listOrderEvents(
    productId: string,
    orderId: string,
    page?: Input.PageInput,
    call?: CallOptions,
  ): Promise<View.Page<EventView>> {
    return await this.#get(path`/products/${productId}/orders/${orderId}/events`, page, call);
  }

  /** Every payment and refund as CSV, in pieces. It throws if the download breaks off. */
  async *exportLedger(search?: Input.LedgerInput, call?: CallOptions): AsyncGenerator<string> {
    yield* this.#http.download({ method: 'GET', path: '/ledger.csv', query: search, answer: 'csv' }, call);
  }

  /** Every order as CSV, in pieces. It throws if the download breaks off. */
  async *exportOrders(
    productId: string,
    search?: Input.ExportInput,
    call?: CallOptions,
  ): AsyncGenerator<string> {
    const route = path`/products/${productId}/orders.csv`;
    yield* this.#http.download({ method: 'GET', path: route, query: search, answer: 'csv' }, call);
  }

  async confirm(
    productId: string,
    orderId: string,
    input?: Input.ConfirmInput,
    call?: CallOptions,
  ): Promise<View.OrderView> {
    return await this.#post(path`/products/${productId}/orders/${orderId}/confirm`, { body: input }, call);
  }

  async cancel(
    productId: string,
    orderId: string,
    input: Input.OwnerInput & Input.Attribution = {},
    call?: CallOptions,
  ): Promise<View.OrderView> {
    const { actor, reason, ...owner } = isObject(input) ? input : ({ buyerId: '' } as typeof input);
    // The route takes no owner from the shop. An order's buyer never changes, so it can be read first.
    if (readOwner(owner) !== undefined) await this.getOrder(productId, orderId, owner, call);
    const route = path`/products/${productId}/orders/${orderId}/cancel`;
    return await this.#post(route, { body: { actor, reason } }, call);
  }

  async extend(
    productId: string,
    orderId: string,
    input: Input.ExtendInput,
    call?: CallOptions,
  ): Promise<View.OrderView> {
    return await this.#post(path`/products/${productId}/orders/${orderId}/extend`, { body: input }, call);
  }

  /** Without an `idempotencyKey` it makes one, which all its tries share. */
  async refund(
    productId: string,
    orderId: string,
    input?: Input.RefundInput,
    call?: CallOptions,
  ): Promise<View.OrderView> {
    return await this.#post(path`/products/${productId}/orders/${orderId}/refund`, keyed(input), call);
  }

  /** Repeating it with the same fields changes nothing. */
  async enter(
    productId: string,
    input: Input.EntryInput = {},
    call?: CallOptions,
  ): Promise<View.Replayable<View.EntryView>> {
    const route = path`/products/${productId}/entries`;
    return await this.#create({ method: 'POST', path: route, body: input }, call);
  }

  async getEntry(productId: string, buyerId: string, call?: CallOptions): Promise<View.EntryView> {
    return await this.#get(path`/products/${productId}/entries/${buyerId}`, {}, call);
  }

  async withdraw(productId: string, buyerId: string, call?: Input.Attribution & CallOptions): Promise<void> {
    await this.#remove(path`/products/${productId}/entries/${buyerId}`, call, 'unknown_entry');
  }

  async listEntries(
    productId: string,
    search?: Input.EntriesInput,
    call?: CallOptions,
  ): Promise<View.Page<View.EntryView>> {
    return await this.#get(path`/products/${productId}/entries`, search, call);
  }

  iterateEntries(
    productId: string,
    search: Input.EntriesInput = {},
    call?: CallOptions,
  ): AsyncGenerator<View.EntryView> {
    return eachItem(search, (page) => this.listEntries(productId, page, call));
  }

  /** Their entries are withdrawn and their holds cancelled. Repeating it changes nothing. */
  async blockBuyers(productId: string, input: Input.BlockInput, call?: CallOptions): Promise<View.BlockView> {
    return await this.#post(path`/products/${productId}/blocked-buyers`, { body: input }, call);
  }

  async listBlockedBuyers(
    productId: string,
    page?: Input.PageInput,
    call?: CallOptions,
  ): Promise<View.Page<View.BlockedBuyerView>> {
    return await this.#get(path`/products/${productId}/blocked-buyers`, page, call);
  }

  async unblockBuyer(
    productId: string,
    buyerId: string,
    call?: Input.Attribution & CallOptions,
  ): Promise<void> {
    await this.#remove(path`/products/${productId}/blocked-buyers/${buyerId}`, call);
  }

  /** In commit order. `next` is always the place to resume from. */
  async listEvents(productId: string, page?: Input.PageInput, call?: CallOptions): Promise<EventPage> {
    return await this.#get(path`/products/${productId}/events`, page, call);
  }

  /** Ends after the newest event. */
  iterateEvents(
    productId: string,
    start: Input.PageInput = {},
    call?: CallOptions,
  ): AsyncGenerator<EventView> {
    return eachItem(start, (page) => this.listEvents(productId, page, call));
  }

  /** Waits for new events until the signal aborts. An event's `id` is the `cursor` that resumes after it. */
  followEvents(productId: string, start: FollowInput = {}, call?: CallOptions): AsyncGenerator<EventView> {
    return followFeed(start, call?.signal, (page) => this.listEvents(productId, page, call));
  }

  async audit(productId: string, call?: CallOptions): Promise<View.AuditReport> {
    const route = path`/products/${productId}/audit`;
    return await this.#http.json({ method: 'GET', path: route, limits: AUDIT_LIMITS }, call);
  }

  async listWebhookBacklog(page?: Input.PageInput, call?: CallOptions): Promise<View.Page<BacklogView>> {
    return await this.#get('/webhooks/backlog', page, call);
  }

  iterateWebhookBacklog(start: Input.PageInput = {}, call?: CallOptions): AsyncGenerator<BacklogView> {
    return eachItem(start, (page) => this.listWebhookBacklog(page, call));
  }

  /** Deliveries go on after the event `after`, or from the first event if that is null. */
  async setWebhookCursor(
    productId: string,
    input: { after: string | null },
    call?: CallOptions,
  ): Promise<BacklogView> {
    const route = path`/products/${productId}/webhook-cursor`;
    return await this.#http.json({ method: 'PUT', path: route, body: input }, call);
  }

  /** Ends the wait before the product's next webhook is tried again. */
  async retryWebhooks(productId: string, call?: CallOptions): Promise<BacklogView> {
    return await this.#post(path`/products/${productId}/webhook-retry`, {}, call);
  }

  /** The role of a token of the shop's, and its name in STAFF_TOKENS. */
  async whoami(call?: CallOptions): Promise<View.StaffView> {
    return await this.#get('/whoami', {}, call);
  }

  /** Tries once, and rejects unless the instance's process is running. */
  async live(call?: CallOptions): Promise<void> {
    await this.#http.send({ method: 'GET', path: '/health/live', limits: { maxTries: 1 } }, call);
  }

  /** Tries once, and rejects with the reason unless the instance can sell. */
  async ready(call?: CallOptions): Promise<void> {
    await this.#http.send({ method: 'GET', path: '/health/ready', limits: { maxTries: 1 } }, call);
  }

  /** One instance's metrics, in Prometheus's text format. */
  async metrics(call?: CallOptions): Promise<string> {
    return await this.#http.json({ method: 'GET', path: '/metrics', answer: 'text' }, call);
  }

  /** The demo's route. It takes no idempotency key, so it is not repeated after a lost reply. */
  async deductStock(query?: { workMs?: number }, call?: CallOptions): Promise<string> {
    return await this.#post('/deduct-stock', { query, answer: 'text', unrepeatable: true }, call);
  }

  /** @internal What the dashboard's page shows. It is no part of the API. */
  async dashboardState<State>(query?: object, call?: CallOptions): Promise<State> {
    return await this.#get('/dashboard/state', query, call);
  }

  #get<Body>(route: string, query: object | undefined, call?: CallOptions): Promise<Body> {
    return this.#http.json({ method: 'GET', path: route, query }, call);
  }

  #post<Body>(route: string, rest: Partial<ApiRequest>, call?: CallOptions): Promise<Body> {
    return this.#http.json({ method: 'POST', path: route, ...rest }, call);
  }

  async #remove(route: string, call?: Input.Attribution & CallOptions, doneIf?: ErrorCode): Promise<void> {
    const query = { actor: call?.actor, reason: call?.reason };
    await this.#http.send({ method: 'DELETE', path: route, query, doneIf }, call);
  }

  async #create<Body>(request: ApiRequest, call?: CallOptions): Promise<View.Replayable<Body>> {
    const { body, response } = await this.#http.send<Body>(request, call);
    return { ...body, replayed: response.status !== 201 };
  }

  async #replayable<Body>(request: ApiRequest, call?: CallOptions): Promise<View.Replayable<Body>> {
    const { body, response } = await this.#http.send<Body>(request, call);
    return { ...body, replayed: response.headers.has('Idempotent-Replayed') };
  }
}

/** An owner that is misspelt or empty is refused, since it would otherwise let any buyer through. */
function readOwner(owner: Input.OwnerInput): string | undefined {
  const { buyerId, ...others } = isObject(owner) ? owner : { buyerId: null };
  if (Object.keys(others).length === 0) {
    if (buyerId === undefined && !('buyerId' in owner)) return undefined;
    if ((typeof buyerId === 'string' && buyerId !== '') || Number.isSafeInteger(buyerId))
      return String(buyerId);
  }
  throw invalidRequest('The owner must be { buyerId }, with an id.');
}

function isObject(value: unknown): boolean {
  return typeof value === 'object' && value !== null;
}
