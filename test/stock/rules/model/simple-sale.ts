import { createHmac } from 'node:crypto';
import type {
  Applicant,
  Buy,
  Command,
  Create,
  Enter,
  OrderCommand,
  Restock,
} from '../../../../src/stock/rules/commands.js';
import { SimpleBooks, sum, type Line, type Row } from './simple-books.js';
import { basketOf, changeRow } from './simple-orders.js';

type Entrant = Line & { buyer: string; won?: Row };

/**
 * The API as plainly as it can be put, sharing no code with the rules: one command at a time, no counters, no
 * indexes and no batches. The waiting list is an array, which is served from its start after every step.
 */
export class SimpleSale {
  private made: Create | undefined;
  private terms: any;
  private books = new SimpleBooks(false);
  private list: Entrant[] = [];
  private listState: 'none' | 'collecting' | 'serving' | 'closed' = 'none';

  /** All that can be read of the product. */
  view() {
    const { books } = this;
    if (!this.made) return undefined;
    const waiting = this.list.filter(({ won }) => !won).map(({ buyer }) => buyer);
    return {
      ...books.figures(),
      variants: [...books.variants.keys()].map((id) => ({ id, ...books.figures(id) })),
      orders: books.rows.map((row) => ({
        buyerId: row.buyer,
        status: books.status(row),
        reference: row.payment,
        units: row.lines.map(({ variantId, quantity, refunded }) => ({ variantId, quantity, refunded })),
        amount:
          row.lines[0]!.price === null
            ? undefined
            : sum(row.lines.map((line) => line.price! * line.quantity)),
      })),
      waiting: this.listState === 'collecting' ? waiting.sort() : waiting,
      winners: Object.fromEntries(
        this.list.flatMap(({ buyer, won }) => (won ? [[buyer, books.rows.indexOf(won) + 1]] : [])),
      ),
    };
  }

  answer(command: Command, now: number): string {
    this.advanceTo(now);
    const answer = this.decide(command);
    this.advanceTo(now);
    return answer;
  }

  private decide(command: Command): string {
    if (command.type === 'create') return this.create(command);
    if (!this.made) return 'unknown_product';
    switch (command.type) {
      case 'sweep':
        return 'done';
      case 'buy':
        return this.buy(command);
      case 'enter':
        return this.enter(command);
      case 'withdraw':
        return this.withdraw(command.buyerId);
      case 'restock':
        return this.restock(command);
      case 'update':
        return this.update({ ...this.terms, ...command.settings });
      case 'setVariant':
        return this.setVariant(command.variantId, command.price);
      case 'erase':
        if (this.books.rows.length + this.list.length > 0 && !command.force) return 'product_in_use';
        [this.made, this.list, this.listState] = [undefined, [], 'none'];
        return 'done';
      default:
        return this.changeOrder(command);
    }
  }

  private create(command: Create) {
    const { stock, variants = [], capped = false, draw, waitingList, ...terms } = command.definition;
    if (backwards(terms) || (draw && terms.startsAt === null)) return 'invalid_request';
    if (this.made) {
      const isSame = JSON.stringify(this.made.definition) === JSON.stringify(command.definition);
      return isSame ? `still ${this.stock()}` : 'product_exists';
    }
    this.made = command;
    this.terms = { ...terms, paused: false, price: terms.price ?? null, requires: terms.requires ?? null };
    this.listState = draw ? 'collecting' : waitingList ? 'serving' : 'none';
    this.books = Object.assign(new SimpleBooks(capped), { now: this.books.now });
    if (capped || variants.length === 0) this.books.supplies.push({ variantId: null, quantity: stock });
    for (const { id, stock, price } of variants) {
      this.books.variants.set(id, price);
      this.books.supplies.push({ variantId: id, quantity: stock });
    }
    return this.stock();
  }

  private update(terms: any) {
    if (backwards(terms) || (this.listState === 'collecting' && terms.startsAt === null))
      return 'invalid_request';
    const same = JSON.stringify(terms) === JSON.stringify(this.terms);
    this.terms = terms;
    return `${same ? 'still ' : ''}${this.stock()}`;
  }

  private setVariant(id: string, price?: number | null) {
    const { variants } = this.books;
    if (variants.size === 0) return 'invalid_request';
    if (variants.has(id) && (price === undefined || price === variants.get(id)))
      return `still ${this.stock()}`;
    variants.set(id, price ?? null);
    return this.stock();
  }

  private restock({ delta, variantId, key }: Restock) {
    const { books } = this;
    const line = { variantId: variantId ?? null, quantity: delta };
    const before = books.supplies.find((supply) => key !== undefined && supply.key === key);
    if (before)
      return basketOf([before]) === basketOf([line]) ? `still ${this.stock()}` : 'idempotency_key_reused';
    if (variantId === undefined ? books.variants.size > 0 && !books.capped : books.variants.size === 0)
      return 'invalid_request';
    if (variantId !== undefined && !books.variants.has(variantId)) return 'unknown_variant';
    if (-delta > books.figures(line.variantId).available) return 'insufficient_stock';
    books.supplies.push({ ...line, key });
    return this.stock();
  }

  private buy(command: Buy) {
    const { books } = this;
    const { buyerId: buyer, key } = command;
    const lines = books.variants.size > 0 ? command.items : [{ variantId: null, quantity: command.quantity }];
    if (!lines || (books.variants.size === 0 && command.items && command.byShop)) return 'invalid_request';
    const before = books.rows.find((row) => key !== undefined && row.key === key && row.buyer === buyer);
    if (before && basketOf(before.lines) !== basketOf(lines)) return 'idempotency_key_reused';
    if (before) {
      const status = books.status(before);
      return ['held', 'confirmed'].includes(status) ? `still ${this.order(before)}` : `order_${status}`;
    }
    const refusal = this.unknownVariant(lines) ?? this.closed() ?? this.notEligible(command);
    if (refusal) return refusal;
    if (this.terms.perBuyerLimit && !buyer) return 'invalid_request';
    if (this.isOverLimit(buyer!, lines)) return 'limit_reached';
    if (books.hasUnitsFor(lines)) return this.order(this.sell(buyer, lines, key));
    const short = lines.find(({ variantId, quantity }) => quantity > books.figures(variantId).available);
    return books.remaining(short?.variantId) === 0 ? 'sold_out' : 'insufficient_stock';
  }

  private changeOrder(command: OrderCommand) {
    const row = this.books.rows[Number(/\d+/.exec(command.orderId)) - 1];
    if (!row || (command.type === 'cancel' && command.onlyFor && command.onlyFor !== row.buyer))
      return 'unknown_order';
    const outcome = changeRow(this.books, row, command);
    return { same: `still ${this.order(row)}`, changed: this.order(row) }[outcome] ?? outcome;
  }

  private enter(command: Enter) {
    if (this.listState === 'none') return 'no_waiting_list';
    const hasVariants = this.books.variants.size > 0;
    if (hasVariants ? command.variantId === null : command.variantId !== null && command.byShop)
      return 'invalid_request';
    const entrant = {
      buyer: command.buyerId,
      variantId: hasVariants ? command.variantId : null,
      quantity: command.quantity,
    };
    if (this.unknownVariant([entrant])) return 'unknown_variant';
    const before = this.list.find(({ buyer }) => buyer === entrant.buyer);
    if (before) return basketOf([before]) === basketOf([entrant]) ? 'still entered' : 'already_entered';
    const tooEarly =
      !this.made!.definition.draw && this.books.now < (this.terms.startsAt ?? 0) ? 'not_started' : undefined;
    const refusal = (this.listState === 'closed' ? 'ended' : tooEarly) ?? this.notEligible(command);
    if (refusal) return refusal;
    if (this.isOverLimit(entrant.buyer, [entrant])) return 'limit_reached';
    this.list.push(entrant);
    return 'entered';
  }

  private withdraw(buyerId: string) {
    if (this.listState === 'none') return 'no_waiting_list';
    const entrant = this.list.find(({ buyer }) => buyer === buyerId);
    if (!entrant) return 'unknown_entry';
    if (entrant.won) return 'already_entered';
    if (this.listState === 'closed') return 'ended';
    this.list.splice(this.list.indexOf(entrant), 1);
    return 'done';
  }

  private advanceTo(now: number) {
    this.books.now = now;
    if (this.listState === 'none') return;
    if (this.listState === 'collecting' && now >= this.terms.startsAt) {
      const numberOf = ({ buyer }: Entrant) => createHmac('sha256', this.made!.seed!).update(buyer).digest();
      this.list.sort((a, b) => Buffer.compare(numberOf(a), numberOf(b)));
      this.listState = 'serving';
    }
    if (this.closed() === 'ended') this.listState = 'closed';
    if (this.listState !== 'serving' || this.closed()) return;
    for (const entrant of this.list) {
      if (!entrant.won && this.books.hasUnitsFor([entrant]) && !this.isOverLimit(entrant.buyer, [entrant]))
        entrant.won = this.sell(entrant.buyer, [entrant]);
    }
  }

  private sell(buyer: string | null, wanted: Line[], key?: string) {
    const { books, terms } = this;
    const lines = wanted.map(({ variantId, quantity }) => {
      const price = books.variants.get(variantId!) ?? terms.price;
      return { variantId, quantity, price, refunded: 0, writtenOff: 0 };
    });
    const state = terms.holdSeconds ? 'held' : 'confirmed';
    const deadline = books.now + terms.holdSeconds * 1000;
    const row: Row = { buyer, lines, key, state, deadline, payment: null, refunds: new Map() };
    books.rows.push(row);
    return row;
  }

  private closed() {
    const { startsAt, endsAt, paused } = this.terms;
    if (this.books.now >= (endsAt ?? Infinity)) return 'ended';
    if (paused) return 'paused';
    return this.books.now < (startsAt ?? 0) ? 'not_started' : undefined;
  }

  private unknownVariant(lines: Line[]) {
    return lines.some(({ variantId }) => variantId !== null && !this.books.variants.has(variantId))
      ? 'unknown_variant'
      : undefined;
  }

  private notEligible({ byShop, claims }: Applicant) {
    const { requires } = this.terms;
    if (!requires || byShop || this.books.now >= (requires.until ?? Infinity)) return undefined;
    return [claims?.[requires.claim]].flat().includes(requires.value) ? undefined : 'not_eligible';
  }

  private isOverLimit(buyer: string, lines: Line[]) {
    return (
      this.books.unitsOf(buyer) + sum(lines.map((line) => line.quantity)) >
      (this.terms.perBuyerLimit ?? Infinity)
    );
  }

  private order(row: Row) {
    return `${this.books.status(row)} #${this.books.rows.indexOf(row) + 1}, ${this.books.remaining()} left`;
  }

  private stock() {
    return `${this.books.figures().available} of ${this.books.figures().total}`;
  }
}

function backwards({ startsAt, endsAt }: any) {
  return (startsAt ?? -Infinity) >= (endsAt ?? Infinity);
}
