export type Action =
  | 'buy'
  | 'confirm'
  | 'cancel'
  | 'refund'
  | 'restock'
  | 'restock-variant'
  | 'create'
  | 'enter'
  | 'read'
  | 'feed'
  | 'event';

/** One request and its answer. An `event` is no request, but an order that a page of the feed showed. */
export interface Entry {
  action: Action;
  productId: string;
  /** Numbers a buyer, a refund or a restock. With `units`, it names the key that repeats share. */
  who: number;
  units: number;
  /** 1 if the request had an Idempotency-Key. */
  keyed: number;
  /** `ok`, `replayed`, `no_answer` or a problem's code. */
  outcome: string;
  /** The order that the request or its answer named, or ''. */
  orderId: string;
  /** That order's status if the answer showed it, or ''. */
  shown: string;
  /** The product's total in the answer to a restock. */
  total: number;
  /** In milliseconds since the history began. */
  sentAt: number;
  answeredAt: number;
}

export const succeeded = ({ outcome }: Entry) => outcome === 'ok' || outcome === 'replayed';
export const inDoubt = ({ outcome }: Entry) => outcome === 'outcome_unknown' || outcome === 'no_answer';
export const isSale = ({ action, outcome }: Entry) => action === 'buy' && outcome === 'ok';

const TEXTS = ['action', 'productId', 'outcome', 'orderId', 'shown'] as const;
const NUMBERS = ['who', 'units', 'keyed', 'total', 'sentAt', 'answeredAt'] as const;
const WIDTH = TEXTS.length + NUMBERS.length;

/** Every answer in order of arrival, at 44 bytes each. A text is kept once. */
export class History {
  requests = 0;
  private used = 0;
  private cells = new Int32Array(WIDTH * 1024);
  private readonly texts: string[] = [];
  private readonly textNumbers = new Map<string, number>();
  private readonly began = performance.now();

  now() {
    return Math.floor(performance.now() - this.began);
  }

  add(entry: Entry) {
    if (this.used === this.cells.length) {
      const larger = new Int32Array(this.used * 2);
      larger.set(this.cells);
      this.cells = larger;
    }
    for (const field of TEXTS) this.cells[this.used++] = this.numberOf(entry[field]);
    for (const field of NUMBERS) this.cells[this.used++] = entry[field];
    if (entry.action !== 'event') this.requests++;
  }

  *[Symbol.iterator](): Generator<Entry> {
    for (let cell = 0; cell < this.used;) {
      const entry: any = {};
      for (const field of TEXTS) entry[field] = this.texts[this.cells[cell++]!];
      for (const field of NUMBERS) entry[field] = this.cells[cell++];
      yield entry;
    }
  }

  private numberOf(text: string) {
    if (!this.textNumbers.has(text)) this.textNumbers.set(text, this.texts.push(text) - 1);
    return this.textNumbers.get(text)!;
  }
}
