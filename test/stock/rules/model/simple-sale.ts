import { createHmac } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type {
  Applicant,
  Buy,
  Command,
  Create,
  Enter,
  OrderCommand,
} from '../../../../src/stock/rules/commands.js';
import type { Restock, SetStock, Update } from '../../../../src/stock/rules/commands.js';
import { amountOf, SimpleBooks, sum, type Line, type Row } from './simple-books.js';
import { basketOf, changeRow } from './simple-orders.js';
import { endsBeforeStart, isPriceSlip, SimpleTerms } from './simple-terms.js';

type Entrant = Line & { buyer: string; maxAmount: number | undefined; won?: Row };

/** The shop's receiver accepts every webhook so far. */
export type Deliver = { type: 'deliver' };

/** What the API leaves to the service. The model takes each from it, and only where the API allows either. */
export interface Leeway {
  /** When a hold that is kept past its deadline is next looked at. */
  nextLook: (orderNumber: number) => number;
  /** Whether a late payment was accepted beside entries that would not have won. */
  accepted: boolean;
  /** Some events are the service's own, so the model cannot count them. */
  hasUndeliveredEvents: boolean;
}

const WINNERS_GRACE_MS = 2000;
const MAX_UNDOS = 10;

/**
 * The API as plainly as it can be put, sharing no code with the rules: one command at a time, no counters, no
 * indexes and no batches. The waiting list is an array, which is served from its start after every step.
 * A sale lasts under a minute, so any time in it counts as "now" where the API allows for a slow clock.
 */
export class SimpleSale {
  private now = 0;
  private leeway!: Leeway;
  private made: Create | undefined;
  private isNameTaken = false;
  private terms = new SimpleTerms();
  private books = new SimpleBooks(false);
  private list: Entrant[] = [];
  private listState: 'none' | 'open' | 'closed' = 'none';
  private awaitsDraw = false;
  private blocked = new Set<string | null>();
  private undos: string[] = [];

  constructor(private readonly sendsWebhooks: boolean) {}

  /** All that can be read of the product. */
  view() {
    const { books } = this;
    if (!this.made) return undefined;
    const waiting = this.list.filter(({ won }) => !won).map(({ buyer }) => buyer);
    return {
      ...books.figures(),
      variants: books.variantIds.map((id) => ({ id, ...books.figures(id) })),
      orders: books.rows.map((row) => ({
        buyerId: row.buyer,
        status: row.state,
        reference: row.payment,
        units: row.lines.map(({ variantId, quantity, refunded }) => ({ variantId, quantity, refunded })),
        amount: amountOf(row),
        returned: row.returned,
        override: row.override,
      })),
      waiting: this.awaitsDraw ? waiting.sort() : waiting,
      winners: Object.fromEntries(
        this.list.flatMap(({ buyer, won }) => (won ? [[buyer, books.rows.indexOf(won) + 1]] : [])),
      ),
    };
  }

  answer(command: Command | Deliver, now: number, leeway: Leeway): string {
    [this.now, this.leeway] = [now, leeway];
    this.expireHolds(command.type === 'update' ? command.terms.holdsUntil : undefined);
    this.serveList();
    const answer = this.decide(command);
    this.serveList();
    return answer;
  }

  private get hasWebhooks() {
    return this.sendsWebhooks && !this.made!.definition.rehearsal;
  }

  private get hasVariants() {
    return this.terms.variants.size > 0;
  }

  private decide(command: Command | Deliver): string {
    if (command.type === 'create') return this.create(command);
    if (command.type === 'deliver') return this.deliver();
    if (!this.made) return 'unknown_product';
    switch (command.type) {
      case 'buy':
        return this.buy(command);
      case 'enter':
        return this.enter(command);
      case 'withdraw':
        return this.withdraw(command.buyerId, command.byBuyer);
      case 'restock':
        return this.restock(command);
      case 'setStock':
        return this.setStock(command);
      case 'update':
        return this.update(command);
      case 'setVariant': {
        const { variantId: id, price } = command;
        return this.update({
          terms: {},
          variants: [{ id, price, stock: this.terms.variants.get(id)?.stock ?? 0 }],
        });
      }
      case 'block':
        return this.block(command.buyerIds);
      case 'unblock':
        this.blocked.delete(command.buyerId);
        return 'done';
      case 'erase':
        return this.erase(command.force);
      default:
        return 'orderId' in command ? this.changeOrder(command) : 'done';
    }
  }

  private create(command: Create) {
    if (isDeepStrictEqual(this.made?.definition, command.definition)) return `still ${this.stock()}`;
    const { stock, variants, groups, capped, draw, waitingList, ...productTerms } = command.definition;
    const terms = new SimpleTerms().with({ terms: productTerms, variants, groups });
    const isPastDraw = draw && (terms.product.startsAt ?? 0) <= this.now;
    if (terms.areContradictory() || endsBeforeStart(terms.product) || isPastDraw) return 'invalid_request';
    if (this.made) return 'product_exists';
    if (this.isNameTaken && !command.reopen) return 'product_deleted';
    [this.made, this.awaitsDraw, this.blocked, this.undos] = [command, !!draw, new Set(), []];
    this.listState = draw || waitingList ? 'open' : 'none';
    this.books = new SimpleBooks(!!variants && !capped);
    this.books.supplies.push({ variantId: null, quantity: stock });
    return this.adopt(terms);
  }

  private erase(force: boolean) {
    const hasOrders = this.books.rows.length > 0;
    if ((hasOrders || this.list.length > 0) && !force) return 'product_in_use';
    if (hasOrders && this.hasWebhooks && this.leeway.hasUndeliveredEvents) return 'webhooks_pending';
    if (hasOrders && !this.made!.definition.rehearsal) this.isNameTaken = true;
    [this.made, this.list, this.listState, this.books] = [undefined, [], 'none', new SimpleBooks(false)];
    return 'done';
  }

  private update(command: Omit<Update, 'type'>) {
    const { variants = [], groups = [], waitingList, expect = {} } = command;
    const before = this.terms;
    if (!this.hasVariants && variants.length + groups.length > 0) return 'invalid_request';
    if (waitingList === false && this.listState !== 'none') return 'invalid_request';
    for (const { id, stock, group } of variants) {
      const old = before.variants.get(id);
      if (!old && stock === undefined) return 'unknown_variant';
      if (old && ((stock ?? old.stock) !== old.stock || (group ?? old.group) !== old.group))
        return 'invalid_request';
    }
    const after = before.with(command);
    const addsList = waitingList && this.listState === 'none';
    if (isDeepStrictEqual(before, after) && !addsList) return `still ${this.stock()}`;
    const seen: Record<string, unknown> = { ...before.product, ...this.books.figures() };
    if (Object.entries(expect).some(([name, value]) => (seen[name] ?? false) !== value))
      return 'changed_meanwhile';

    const hasEnded = after.closed([null], this.now) === 'ended';
    const isEmpty = (id: string) => [...after.variants.values()].every(({ group }) => group !== id);
    const isRefused =
      after.areContradictory() ||
      groups.some(({ id }) => !before.groups.has(id) && isEmpty(id)) ||
      (after.product.startsAt !== before.product.startsAt && endsBeforeStart(after.product)) ||
      (this.awaitsDraw &&
        (after.product.startsAt === undefined || (this.listState === 'closed' && !hasEnded))) ||
      (addsList && hasEnded) ||
      isPriceSlip(before, after, command) ||
      (this.listState === 'open' && !hasEnded && this.list.some((entrant) => wrongs(entrant, before, after)));
    if (isRefused) return 'invalid_request';
    if (addsList) this.listState = 'open';
    return this.adopt(after);
  }

  private adopt(terms: SimpleTerms) {
    this.terms = terms;
    for (const [variantId, { stock }] of [...terms.variants].slice(this.books.variantIds.length)) {
      this.books.variantIds.push(variantId);
      this.books.supplies.push({ variantId, quantity: stock! });
    }
    return this.stock();
  }

  private restock({ delta, variantId, key }: Restock) {
    const { books } = this;
    if (key === undefined) return 'invalid_request';
    const line = { variantId: variantId ?? null, quantity: delta };
    const before = books.supplies.find((supply) => supply.key === key);
    if (before)
      return basketOf([before]) === basketOf([line]) ? `still ${this.stock()}` : 'idempotency_key_reused';
    const refusal = this.hasNoStock(line);
    if (refusal) return refusal;
    if (-delta > books.figures(line.variantId).available) return 'insufficient_stock';
    books.supplies.push({ ...line, key });
    return this.stock();
  }

  private setStock({ total, variants = [], sequence }: SetStock) {
    const { books } = this;
    const lines: Line[] = variants.map(({ id, total }) => ({ variantId: id, quantity: total }));
    if (total !== undefined) lines.unshift({ variantId: null, quantity: total });
    const news: Line[] = [];
    for (const line of lines) {
      const refusal = this.hasNoStock(line);
      if (refusal) return refusal;
      const last = books.supplies.findLast(
        (one) => one.variantId === line.variantId && one.sequence !== undefined,
      );
      if (last && sequence === last.sequence && line.quantity !== last.quantity) return 'changed_meanwhile';
      const isNews =
        sequence === undefined
          ? line.quantity !== books.stock(line.variantId)
          : sequence > (last?.sequence ?? -1);
      if (isNews) news.push(line);
    }
    books.supplies.push(...news.map((line) => ({ ...line, isCount: true, sequence })));
    return `${news.length > 0 ? '' : 'still '}${this.stock()}`;
  }

  private hasNoStock(line: Line) {
    if (line.variantId === null ? this.books.isSum : !this.hasVariants) return 'invalid_request';
    return this.unknownVariant([line]);
  }

  private buy(command: Buy) {
    const { books, terms } = this;
    const { buyerId: buyer, key, override = false, maxAmount } = command;
    const lines = this.hasVariants ? command.items : [{ variantId: null, quantity: command.quantity }];
    if (!lines || (!this.hasVariants && command.items && !command.formVariant)) return 'invalid_request';
    const before = books.rows.find((row) => key !== undefined && row.key === key && row.buyer === buyer);
    if (before && basketOf(before.lines) !== basketOf(lines)) return 'idempotency_key_reused';
    if (before)
      return ['held', 'confirmed'].includes(before.state)
        ? `still ${this.order(before)}`
        : `order_${before.state}`;
    if (this.unknownVariant(lines)) return 'unknown_variant';
    const variantIds = lines.map(({ variantId }) => variantId);
    if (!override) {
      const refusal = terms.closed(variantIds, this.now) ?? this.notEligible(command);
      if (refusal) return refusal;
      if (!buyer && variantIds.some((id) => terms.limit(id) < Infinity)) return 'invalid_request';
      if (this.isOverLimit(buyer, lines)) return 'limit_reached';
    }
    if (!books.hasUnitsFor(lines)) {
      const short = lines.find(({ variantId, quantity }) => quantity > books.figures(variantId).available);
      return books.remaining(short?.variantId) === 0 ? 'sold_out' : 'insufficient_stock';
    }
    if (this.isTooDear(lines, maxAmount)) return 'price_changed';
    return this.order(Object.assign(this.sell(buyer, lines), { key, override }));
  }

  private changeOrder(command: OrderCommand) {
    const row = this.books.rows[Number(/\d+/.exec(command.orderId)) - 1];
    const ownBuyer = command.type === 'cancel' ? command.onlyFor : undefined;
    if (!row || (ownBuyer && ownBuyer !== row.buyer)) return 'unknown_order';
    if (ownBuyer && row.state === 'held' && !this.mayUndo(ownBuyer)) return 'limit_reached';
    const outcome = changeRow(this.books, row, command, () => this.mayPayLate(row));
    return { same: `still ${this.order(row)}`, changed: this.order(row) }[outcome] ?? outcome;
  }

  /** Neither the window nor a pause stops it, but it takes no unit from an entry that only they keep waiting. */
  private mayPayLate({ buyer, lines }: Row) {
    if (this.blocked.has(buyer) || this.isOverLimit(buyer, lines)) return false;
    const isOnHold = (id: string | null) =>
      ['paused', 'not_started'].includes(this.terms.closed([id], this.now)!);
    const rivals = (this.listState === 'open' ? this.list : []).filter(
      ({ won, variantId }) =>
        !won &&
        ((this.books.capBinds() && isOnHold(null)) ||
          (isOnHold(variantId) && lines.some((line) => line.variantId === variantId))),
    );
    if (rivals.some((entrant) => isOnHold(entrant.variantId) && this.fits(entrant))) return false;
    return rivals.length === 0 || this.leeway.accepted;
  }

  private enter(command: Enter) {
    const { terms, hasVariants } = this;
    const { buyerId: buyer, quantity } = command;
    if (this.listState === 'none') return 'no_waiting_list';
    if (hasVariants ? command.variantId === null : command.variantId !== null && command.actor !== 'buyer')
      return 'invalid_request';
    const line = { variantId: hasVariants ? command.variantId : null, quantity };
    if (this.unknownVariant([line])) return 'unknown_variant';
    const before = this.list.find((entrant) => entrant.buyer === buyer);
    if (before) {
      const isOtherAmount = command.maxAmount && before.maxAmount && command.maxAmount !== before.maxAmount;
      if (basketOf([before]) === basketOf([line]) && !isOtherAmount) return 'still entered';
      const ownLevels = terms.levels(before.variantId).filter((level) => level !== terms.product);
      if (before.won || !ownLevels.some(({ endsAt = Infinity }) => this.now >= endsAt))
        return 'already_entered';
    }
    if (this.listState === 'closed' || terms.closed([line.variantId], this.now) === 'ended') return 'ended';
    const isEarly = terms.levels(line.variantId).some(({ startsAt = 0 }) => this.now < startsAt);
    if (isEarly && !this.made!.definition.draw) return 'not_started';
    if (this.notEligible(command)) return 'not_eligible';
    if (this.isOverLimit(buyer, [line])) return 'limit_reached';
    const price = terms.price(line.variantId);
    if (before) this.list.splice(this.list.indexOf(before), 1);
    this.list.push({ ...line, buyer, maxAmount: price && (command.maxAmount ?? price * quantity) });
    return 'entered';
  }

  private withdraw(buyerId: string, byBuyer = false) {
    if (this.listState === 'none') return 'no_waiting_list';
    const entrant = this.list.find(({ buyer }) => buyer === buyerId);
    if (!entrant) return 'unknown_entry';
    if (entrant.won) return 'already_entered';
    if (this.listState === 'closed') return 'ended';
    if (byBuyer && !this.mayUndo(buyerId)) return 'limit_reached';
    this.list.splice(this.list.indexOf(entrant), 1);
    return 'done';
  }

  private block(buyerIds: string[]) {
    const added = new Set<string | null>(buyerIds.filter((id) => !this.blocked.has(id)));
    added.forEach((id) => this.blocked.add(id));
    if (this.listState === 'open') this.list = this.list.filter(({ buyer, won }) => won || !added.has(buyer));
    for (const row of this.books.rows) {
      // An override at the very instant of the block counts as made in spite of it.
      const isSpared = row.override && row.createdAt === this.now;
      if (row.state === 'held' && added.has(row.buyer) && !isSpared) row.state = 'cancelled';
    }
    return `${added.size} blocked`;
  }

  private deliver() {
    for (const row of this.books.rows.filter(({ untold }) => untold)) {
      row.deadline = Math.max(row.deadline, this.now + (this.terms.product.holdSeconds ?? 0) * 1000);
      row.untold = false;
    }
    return 'done';
  }

  /** The update that is to save the holds does so, even if it is the first to find them lapsed. */
  private expireHolds(asked: number | null | undefined) {
    for (const [i, row] of this.books.rows.entries()) {
      if (row.state !== 'held' || this.now < row.deadline) continue;
      const keptUntil = row.untold ? Infinity : Math.max(this.terms.product.holdsUntil ?? 0, asked ?? 0);
      if (keptUntil <= this.now) row.state = 'expired';
      else row.deadline = Math.min(this.leeway.nextLook(i + 1), keptUntil);
    }
  }

  private serveList() {
    if (this.listState !== 'open') return;
    const { product } = this.terms;
    if (this.awaitsDraw && this.now >= product.startsAt! && !endsBeforeStart(product)) {
      const numberOf = ({ buyer }: Entrant) => createHmac('sha256', this.made!.seed!).update(buyer).digest();
      this.list.sort((a, b) => Buffer.compare(numberOf(a), numberOf(b)));
      this.awaitsDraw = false;
    }
    if (this.terms.closed([null], this.now) === 'ended') this.listState = 'closed';
    for (const entrant of this.list) {
      if (entrant.won || this.terms.closed([entrant.variantId], this.now) || !this.fits(entrant)) continue;
      entrant.won = this.sell(entrant.buyer, [entrant]);
      if (this.hasWebhooks)
        Object.assign(entrant.won, { untold: true, deadline: entrant.won.deadline + WINNERS_GRACE_MS });
    }
  }

  private fits(entrant: Entrant) {
    const lines = [entrant];
    return (
      this.books.hasUnitsFor(lines) &&
      !this.isOverLimit(entrant.buyer, lines) &&
      !this.isTooDear(lines, entrant.maxAmount)
    );
  }

  private sell(buyer: string | null, wanted: Line[]) {
    const { holdSeconds } = this.terms.product;
    const row: Row = {
      buyer,
      lines: wanted.map(({ variantId, quantity }) => ({
        variantId,
        quantity,
        price: this.terms.price(variantId),
        refunded: 0,
      })),
      state: holdSeconds ? 'held' : 'confirmed',
      createdAt: this.now,
      deadline: this.now + (holdSeconds ?? 0) * 1000,
      payment: null,
      refunds: new Map(),
      restocks: [],
      returned: 0,
      override: false,
    };
    this.books.rows.push(row);
    return row;
  }

  private mayUndo(buyerId: string) {
    return this.undos.filter((id) => id === buyerId).length < MAX_UNDOS && this.undos.push(buyerId) > 0;
  }

  private unknownVariant(lines: Line[]) {
    return lines.some(({ variantId }) => variantId !== null && !this.terms.variants.has(variantId))
      ? 'unknown_variant'
      : undefined;
  }

  private notEligible({ buyerId, claims }: Applicant & { buyerId: string | null }) {
    const { requires } = this.terms.product;
    if (this.blocked.has(buyerId)) return 'not_eligible';
    if (!requires || this.now >= (requires.until ?? Infinity)) return undefined;
    return [claims?.[requires.claim]].flat().includes(requires.value) ? undefined : 'not_eligible';
  }

  private isOverLimit(buyer: string | null, lines: Line[]) {
    const levels = buyer === null ? [] : lines.flatMap(({ variantId }) => this.terms.levels(variantId));
    return levels.some((level) => {
      if (level.perBuyerLimit === undefined) return false;
      const isUnder = ({ variantId }: Line) => this.terms.levels(variantId).includes(level);
      const own = this.books.kept((row, line) => row.buyer === buyer && isUnder(line));
      return own + sum(lines.filter(isUnder).map(({ quantity }) => quantity)) > level.perBuyerLimit;
    });
  }

  private isTooDear(lines: Line[], maxAmount = Infinity) {
    return (
      sum(lines.map(({ variantId, quantity }) => (this.terms.price(variantId) ?? 0) * quantity)) > maxAmount
    );
  }

  private order(row: Row) {
    return `${row.state} #${this.books.rows.indexOf(row) + 1}, ${this.books.remaining()} left`;
  }

  private stock() {
    const { available, total } = this.books.figures();
    return `${available} of ${total}`;
  }
}

/** Whether the new terms shut a waiting entry out, or would charge it in money that it never agreed to. */
function wrongs({ won, variantId, quantity }: Entrant, before: SimpleTerms, after: SimpleTerms) {
  const isShutOut = quantity > after.limit(variantId) && quantity <= before.limit(variantId);
  const isOtherMoney =
    before.price(variantId) === undefined || before.product.currency !== after.product.currency;
  return !won && (isShutOut || (after.price(variantId) !== undefined && isOtherMoney));
}
