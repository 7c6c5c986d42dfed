import { invalidRequest, SeckillError } from '../contract/errors.js';
import type { EntryInput, PurchaseInput } from '../contract/inputs.js';
import type { EntryView, OrderView, ProductView } from '../contract/views.js';
import { currentToken, type SeckillClientOptions } from './options.js';
import { isLive, Purchases, type WatchStorage } from './purchases.js';
import { amountOf, drawRank, mayHaveWon, PublicView } from './public-view.js';
import type { SeckillClient } from './seckill-client.js';
import { sleep } from './timers.js';

/** How often the public answers are read. */
const POLL_MS = { visible: 1000, failing: 3000, hidden: 15_000 };
/** How often the buyer's own state is read, which no cache can answer. */
const CHECK_MS = { held: 5000, passedOver: 10_000, waiting: 180_000 };
/** These refusals mean that the buyer has done something elsewhere, such as on another device. */
const DONE_ELSEWHERE = /^(already_entered|unknown_entry|limit_reached|idempotency_key_reused|order_)/;

export interface WatchOptions {
  /** Only where buyer tokens are off. Otherwise the token names the buyer. */
  buyerId?: string;
  /** Leaves the other variants out. */
  variantIds?: string[];
  /** The default is `localStorage`, where there is one. */
  storage?: WatchStorage;
}

export interface SaleSnapshot {
  /** Null until it has been read. */
  product: ProductView | null;
  /** By the server's clock, and 0 from the opening on. */
  startsInMs: number | null;
  entry: EntryView | null;
  /** The buyer's newest order that is held or confirmed, or else their newest. */
  order: OrderView | null;
  /** The time that is left to pay for a held order. */
  expiresInMs: number | null;
  /** An action is under way. */
  pending: boolean;
  /** Why the last action failed, or else why the last read did. */
  error: SeckillError | null;
}

type BuyChoice = Pick<PurchaseInput, 'variantId' | 'quantity' | 'items' | 'maxAmount'> & { again?: boolean };
type EntryChoice = Pick<EntryInput, 'variantId' | 'quantity' | 'maxAmount'>;

interface Buyer {
  id: string | undefined;
  hasToken: boolean;
  purchases: Purchases;
}

const browser = globalThis as { document?: EventTarget & { hidden: boolean }; localStorage?: WatchStorage };

/** One buyer's view of one sale, which keeps itself up to date until it is closed. */
export class SaleWatch {
  readonly #closed = new AbortController();
  readonly #call = { signal: this.#closed.signal };
  /** The next poll is the retry, so that an outage does not multiply a crowd's reads. */
  readonly #read = { ...this.#call, maxTries: 2, timeoutMs: 10_000, tryTimeoutMs: 5000 };
  readonly #listeners = new Set<(snapshot: SaleSnapshot) => void>();
  readonly #actions = new Map<string, Promise<unknown>>();
  /** Keeps a crowd that arrived together from checking together. */
  readonly #patience = 0.7 + Math.random() * 0.6;
  readonly #view: PublicView;
  #buyer?: Buyer;
  #own: Pick<SaleSnapshot, 'entry' | 'order'> = { entry: null, order: null };
  /** What was known at the last check of `#own`. Without a revision, all of it is read again. */
  #checked: { at: number; revision?: string; reached?: boolean; waiting?: number } = { at: 0 };
  #errors: { action?: SeckillError; read?: SeckillError } = {};
  #snapshot!: SaleSnapshot;
  #pause = new AbortController();
  #tick?: ReturnType<typeof setTimeout>;

  /** Use `client.watch`. */
  constructor(
    private readonly client: SeckillClient,
    anonymous: SeckillClient,
    private readonly token: SeckillClientOptions['token'],
    private readonly productId: string,
    private readonly options: WatchOptions,
  ) {
    this.#view = new PublicView(anonymous, productId, options.variantIds);
    browser.document?.addEventListener('visibilitychange', this.#wake);
    this.#publish();
    void this.#poll();
  }

  readonly getSnapshot = (): SaleSnapshot => this.#snapshot;

  /** Calls the listener now and after every change. It returns the function that ends this. */
  readonly subscribe = (listener: (snapshot: SaleSnapshot) => void): (() => void) => {
    this.#listeners.add(listener);
    listener(this.#snapshot);
    return () => void this.#listeners.delete(listener);
  };

  /** Repeating a choice gives the same order while that stands. `again: true` buys it once more. */
  buy({ again, ...choice }: BuyChoice = {}): Promise<OrderView> {
    const input = {
      productId: this.productId,
      maxAmount: amountOf(this.#snapshot.product, choice),
      ...choice,
    };
    return this.#act('buy', async ({ id, purchases }) =>
      this.#show(await purchases.buy({ ...input, buyerId: id }, again)),
    );
  }

  enter(choice: EntryChoice = {}): Promise<EntryView> {
    const input = { maxAmount: amountOf(this.#snapshot.product, choice), ...choice };
    return this.#act('enter', async ({ id }) => {
      const entry = await this.client.enter(this.productId, { ...input, buyerId: id }, this.#call);
      this.#own = { entry, order: entry.order ?? this.#own.order };
      return entry;
    });
  }

  withdraw(): Promise<void> {
    return this.#act('withdraw', async ({ id }) => {
      await this.client.withdraw(this.productId, id!, this.#call).catch(unlessNoEntry);
      this.#own = { ...this.#own, entry: null };
    });
  }

  /** Cancels the order that the snapshot shows. */
  cancel(): Promise<OrderView> {
    const { order } = this.#own;
    return this.#act('cancel', async () => {
      if (!order) throw invalidRequest('There is no order to cancel.');
      return this.#show(await this.client.cancel(this.productId, order.id, {}, this.#call));
    });
  }

  /** Reads everything again at once, such as after a payment or a sign-in. */
  refresh(): void {
    this.#checked = { at: 0 };
    this.#wake();
  }

  close(): void {
    this.#closed.abort();
    this.#wake();
    clearTimeout(this.#tick);
    browser.document?.removeEventListener('visibilitychange', this.#wake);
  }

  readonly #wake = (): void => this.#pause.abort();

  async #poll(): Promise<void> {
    while (!this.#closed.signal.aborted) {
      this.#pause = new AbortController();
      try {
        await this.#view.read(this.#read);
        this.#publish();
        await this.#check();
        this.#errors.read = undefined;
      } catch (error) {
        this.#errors.read = error as SeckillError;
      }
      this.#publish();
      const { read } = this.#errors;
      const everyMs = POLL_MS[browser.document?.hidden ? 'hidden' : read ? 'failing' : 'visible'];
      await sleep(
        Math.max(everyMs, (read?.retryAfter ?? 0) * 1000) * (1 + Math.random() * 0.3),
        this.#pause.signal,
      );
    }
  }

  /** Reads the buyer's entry and orders, if there is reason to think that they have changed. */
  async #check(): Promise<void> {
    const product = this.#view.product!;
    const waiting = this.#own.entry?.status === 'waiting' ? this.#own.entry : undefined;
    if (waiting) waiting.rank ??= await drawRank(product, waiting.buyerId);
    const isFull = !this.#buyer || this.#checked.revision !== this.#buyer.purchases.revision;
    if (!isFull && performance.now() - this.#checked.at < this.#checkEveryMs(product) * this.#patience)
      return;

    const { id, hasToken, purchases } = await this.#identify();
    const [before, checked, { revision }] = [this.#own, this.#checked, purchases];
    let { entry } = before;
    if (id !== undefined && product.waiting !== undefined && (isFull || entry))
      entry = await this.client.getEntry(this.productId, id, this.#read).catch(unlessNoEntry);
    const orders = [before.order];
    if (isFull || (before.order?.status === 'held' && !before.order.fromEntry)) {
      orders.length = 0;
      if (!hasToken) orders.push((await purchases.lastOrder()) ?? null);
      else
        for await (const order of this.client.iterateOrders(this.productId, { buyerId: id }, this.#read))
          orders.push(order);
    }
    // What an action or a refresh has brought in the meantime is newer.
    if (this.#own !== before || this.#checked !== checked) return;
    const all = orders
      .filter((order): order is OrderView => order !== null && !order.fromEntry)
      .concat(entry?.order ?? []);
    all.sort(
      (a, b) => Number(isLive(b)) - Number(isLive(a)) || Date.parse(b.createdAt) - Date.parse(a.createdAt),
    );
    this.#own = { entry, order: all[0] ?? null };
    const reached = entry !== null && mayHaveWon(product, entry);
    this.#checked = { at: performance.now(), revision, reached, waiting: product.waiting };
    // Another tab has acted since, and may have settled what failed here.
    if (revision !== (checked.revision ?? revision)) this.#errors.action = undefined;
    if (purchases.isUnsettled) void this.#act('buy', async () => this.#show(await purchases.resume()));
  }

  #checkEveryMs(product: ProductView): number {
    const { entry, order } = this.#own;
    const reached = entry?.status === 'waiting' && mayHaveWon(product, entry);
    if (reached && !this.#checked.reached) return 0;
    if (this.#snapshot.expiresInMs === 0) return POLL_MS.visible;
    if (order?.status === 'held' || this.#buyer!.purchases.isUnsettled) return CHECK_MS.held;
    if (entry?.status !== 'waiting') return Infinity;
    // The list has gone past this entry, so only the number who wait hints that it has won since.
    return reached && product.waiting !== this.#checked.waiting ? CHECK_MS.passedOver : CHECK_MS.waiting;
  }

  /** The buyer is looked up each time, since someone may sign in or out while the page is open. */
  async #identify(): Promise<Buyer> {
    const token = await currentToken(this.token);
    const id = this.options.buyerId ?? (token ? subjectOf(token) : undefined);
    if (!this.#buyer || this.#buyer.id !== id) {
      const name = `seckill:${JSON.stringify([this.productId, id])}`;
      const purchases = new Purchases(
        (input) => this.client.purchase(input, this.#call),
        name,
        this.#storage(),
      );
      this.#buyer = { id, hasToken: Boolean(token), purchases };
      [this.#own, this.#checked] = [{ entry: null, order: null }, { at: 0 }];
    }
    return this.#buyer;
  }

  #storage(): WatchStorage | undefined {
    try {
      return this.options.storage ?? (browser.document && browser.localStorage);
    } catch {
      // A browser that blocks cookies throws here.
      return undefined;
    }
  }

  /** A second click joins the action that is under way. The snapshot has the error too, so nobody need await it. */
  #act<Result>(name: string, work: (buyer: Buyer) => Promise<Result>): Promise<Result> {
    if (this.#actions.has(name)) return this.#actions.get(name) as Promise<Result>;
    const action = (async () => {
      try {
        const buyer = await this.#identify();
        const result = await work(buyer);
        buyer.purchases.tellOtherTabs();
        const revision = this.#checked.revision === undefined ? undefined : buyer.purchases.revision;
        this.#checked = { at: performance.now(), revision };
        return result;
      } catch (error) {
        this.#errors.action = error as SeckillError;
        const { code } = this.#errors.action;
        if (DONE_ELSEWHERE.test(code) || (code === 'outcome_unknown' && name !== 'buy')) this.refresh();
        throw error;
      } finally {
        this.#actions.delete(name);
        this.#publish();
      }
    })();
    action.catch(() => undefined);
    this.#actions.set(name, action);
    this.#errors.action = undefined;
    this.#publish();
    return action;
  }

  #show(order: OrderView): OrderView {
    const { entry } = this.#own;
    this.#own = { entry: entry?.order?.id === order.id ? { ...entry, order } : entry, order };
    return order;
  }

  readonly #publish = (): void => {
    if (this.#closed.signal.aborted) return;
    const product = this.#view.product;
    const { order } = this.#own;
    let { entry } = this.#own;
    const isClosed = product?.listClosed ?? product?.state === 'ended';
    if (isClosed && entry?.status === 'waiting' && !mayHaveWon(product!, entry))
      entry = { ...entry, status: 'lost', position: null };
    const startsInMs = this.#view.msUntil(product?.startsAt);
    const expiresInMs = this.#view.msUntil(order?.status === 'held' ? order.expiresAt : null);
    const error = this.#errors.action ?? this.#errors.read ?? null;
    this.#snapshot = {
      product,
      startsInMs,
      entry,
      order,
      expiresInMs,
      pending: this.#actions.size > 0,
      error,
    };

    // A countdown is published whenever it reaches a whole second.
    const opening = product?.variants?.map(({ opensAt }) => this.#view.msUntil(opensAt)) ?? [];
    const ticks = [startsInMs, expiresInMs, ...opening].flatMap((ms) => (ms ? ms % 1000 || 1000 : []));
    clearTimeout(this.#tick);
    if (ticks.length > 0) this.#tick = setTimeout(this.#publish, Math.min(...ticks));
    // A listener that throws then stops neither the others nor a purchase.
    for (const listener of this.#listeners)
      queueMicrotask(() => this.#listeners.has(listener) && listener(this.#snapshot));
  };
}

function unlessNoEntry(error: SeckillError): null {
  if (error.code !== 'unknown_entry') throw error;
  return null;
}

/** The service verifies the token. This only reads whom it names. */
function subjectOf(token: string): string {
  try {
    const claims = atob(token.split('.')[1]!.replace(/-/g, '+').replace(/_/g, '/'));
    const text = new TextDecoder().decode(Uint8Array.from(claims, (byte) => byte.charCodeAt(0)));
    return (JSON.parse(text) as { sub: string | number }).sub.toString();
  } catch {
    throw new SeckillError('unauthorized', "watch needs a buyer's token, or else the option buyerId.");
  }
}
