import type { SeckillError } from '../contract/errors.js';
import type { PurchaseInput } from '../contract/inputs.js';
import type { OrderView } from '../contract/views.js';
import { randomKey } from './request.js';
import { settlesEarlierTries } from './transport.js';

/** After this long, a buyer no longer expects a click to buy anything, so it is not sent again. */
const RESUME_MS = 5 * 60_000;

export interface WatchStorage {
  getItem(key: string): string | null | undefined;
  setItem(key: string, value: string): void;
  removeItem?(key: string): void;
}

interface Saved {
  /** These two make the next purchase's key. It is chosen before the click, so two tabs that click at once share it. */
  nonce: string;
  count: number;
  /** A purchase whose outcome is not known. */
  open?: { input: PurchaseInput; sentAt: number };
  last?: { input: PurchaseInput; order: OrderView };
  /** It changes with everything that the buyer does, which tells their other tabs to look. */
  revision: string;
}

export const isLive = ({ status }: OrderView): boolean => status === 'held' || status === 'confirmed';

const choiceOf = ({ variantId, quantity = 1, items }: PurchaseInput): string =>
  JSON.stringify([variantId, quantity, items]);

/** One buyer's purchases of one product, with their idempotency keys in a storage that outlives the page. */
export class Purchases {
  #saved: Saved = { nonce: randomKey(), count: 0, revision: '' };
  #storageWorks = true;

  constructor(
    private readonly purchase: (input: PurchaseInput) => Promise<{ order: OrderView }>,
    private readonly name: string,
    private readonly storage: WatchStorage | undefined,
  ) {
    this.#save({});
  }

  get revision(): string {
    return this.#load().revision;
  }

  get isUnsettled(): boolean {
    return Date.now() - (this.#load().open?.sentAt ?? 0) < RESUME_MS;
  }

  tellOtherTabs(): void {
    this.#save({ revision: randomKey() });
  }

  /** An unsettled purchase goes first. The same choice as the last gives that order while it stands, unless `again`. */
  async buy(input: PurchaseInput, again = false): Promise<OrderView> {
    if (this.isUnsettled) return await this.resume();
    const { last, nonce, count } = this.#load();
    if (last && !again && choiceOf(last.input) === choiceOf(input)) {
      const order = await this.#replay(last.input);
      if (isLive(order)) return order;
    }
    this.#save({ open: { input: { ...input, idempotencyKey: `${nonce}-${count}` }, sentAt: Date.now() } });
    return await this.resume(true);
  }

  async resume(isFirstCall = false): Promise<OrderView> {
    const { open, count } = this.#load();
    const { input } = open!;
    // Another tab may have settled it in the meantime, and gone on to the next purchase.
    const settle = (changes: Partial<Saved>): void =>
      this.#save(this.#load().count === count ? { open: undefined, ...changes } : {});
    try {
      const { order } = await this.purchase(input);
      settle({ count: count + 1, last: { input, order } });
      return order;
    } catch (thrown) {
      const error = thrown as SeckillError;
      if (error.order || error.code === 'idempotency_key_reused') settle({ count: count + 1 });
      else if (isFirstCall ? error.code !== 'outcome_unknown' : settlesEarlierTries(error)) settle({});
      throw error;
    }
  }

  /** A buyer with no token cannot read an order, but repeating its purchase answers with it. */
  async lastOrder(): Promise<OrderView | undefined> {
    const { last } = this.#load();
    if (last?.order.status !== 'held') return last?.order;
    return Date.now() - Date.parse(last.order.expiresAt!) < RESUME_MS
      ? await this.#replay(last.input)
      : undefined;
  }

  async #replay(input: PurchaseInput): Promise<OrderView> {
    // The repeat of a purchase whose order no longer stands is refused, with that order.
    const { order } = await this.purchase(input).catch((error: SeckillError) => {
      if (!error.order) throw error;
      return { order: error.order };
    });
    this.#save({ last: { input, order } });
    return order;
  }

  #load(): Saved {
    try {
      const text = this.#storageWorks && this.storage?.getItem(this.name);
      if (text) this.#saved = { ...this.#saved, open: undefined, ...(JSON.parse(text) as Partial<Saved>) };
    } catch {
      // What cannot be read is written over.
    }
    return this.#saved;
  }

  #save(changes: Partial<Saved>): void {
    this.#saved = { ...this.#load(), ...changes };
    try {
      this.storage?.setItem(this.name, JSON.stringify(this.#saved));
    } catch {
      // A storage that is full or blocked must not stop a purchase. The keys then last as long as the page.
      this.#storageWorks = false;
    }
  }
}
