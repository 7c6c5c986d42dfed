import type { Command } from '../../src/stock/rules/commands.js';

interface Row {
  buyer: string | null;
  quantity: number;
  key?: string;
  state: string;
  deadline: number;
  payment: string | null;
}

// prettier-ignore
const LIFE: Record<string, Record<string, string>> = {
  held:      { confirm: 'confirmed', cancel: 'cancelled', extend: 'held' },
  confirmed: { confirm: 'same', refund: 'refunded' },
  cancelled: { cancel: 'same' },
  expired:   { cancel: 'same' },
  refunded:  { refund: 'same' },
};

/**
 * The API as plainly as it can be put, sharing no code with the rules: one command at a time, no
 * counters, no indexes and no sweeping. Every figure is summed from the orders when it is asked for.
 */
export class SimpleSale {
  private madeWith: string | undefined;
  private terms: any;
  private rows: Row[] = [];
  private supplies: { units: number; key?: string }[] = [];
  private now = 0;

  figures() {
    const total = this.supplies.reduce((sum, supply) => sum + supply.units, 0);
    const [held, sold] = [this.units(['held']), this.units(['confirmed'])];
    return { total, held, sold, available: total - held - sold };
  }

  answer(command: Command, now: number): string {
    this.now = now;
    if (command.type === 'create') {
      const { stock, ...terms } = command.definition;
      if (backwards(terms)) return 'invalid_request';
      if (this.madeWith)
        return this.madeWith === JSON.stringify(command) ? `still ${this.stock()}` : 'product_exists';
      this.madeWith = JSON.stringify(command);
      this.terms = { ...terms, paused: false };
      this.supplies.push({ units: stock });
      return this.stock();
    }
    if (!this.madeWith) return 'unknown_product';
    if (command.type === 'sweep') return 'done';
    if (command.type === 'buy') return this.buy(command);
    if (command.type === 'erase') {
      if (this.rows.length > 0 && !command.force) return 'product_in_use';
      [this.madeWith, this.rows, this.supplies] = [undefined, [], []];
      return 'done';
    }
    if (command.type === 'update') {
      const terms = { ...this.terms, ...command.settings };
      if (backwards(terms)) return 'invalid_request';
      const same = JSON.stringify(terms) === JSON.stringify(this.terms);
      this.terms = terms;
      return `${same ? 'still ' : ''}${this.stock()}`;
    }
    if (command.type === 'restock') {
      const before = this.supplies.find(({ key }) => key !== undefined && key === command.key);
      if (before) return before.units === command.delta ? `still ${this.stock()}` : 'idempotency_key_reused';
      if (-command.delta > this.figures().available) return 'insufficient_stock';
      this.supplies.push({ units: command.delta, key: command.key });
      return this.stock();
    }
    return this.move(command);
  }

  private buy({ buyerId: buyer, quantity, key }: Extract<Command, { type: 'buy' }>) {
    const before = this.rows.find((row) => key !== undefined && row.key === key && row.buyer === buyer);
    if (before && before.quantity !== quantity) return 'idempotency_key_reused';
    if (before) {
      const status = this.status(before);
      return ['held', 'confirmed'].includes(status) ? `still ${this.order(before)}` : `order_${status}`;
    }
    const { startsAt, endsAt, paused, perBuyerLimit, holdSeconds } = this.terms;
    if (this.now >= (endsAt ?? Infinity)) return 'ended';
    if (paused) return 'paused';
    if (this.now < (startsAt ?? 0)) return 'not_started';
    if (perBuyerLimit && !buyer) return 'invalid_request';
    if (perBuyerLimit && this.units(['held', 'confirmed'], buyer) + quantity > perBuyerLimit)
      return 'limit_reached';
    const { available } = this.figures();
    if (available < quantity) return available === 0 ? 'sold_out' : 'insufficient_stock';
    const state = holdSeconds ? 'held' : 'confirmed';
    const row = { buyer, quantity, key, state, deadline: this.now + holdSeconds * 1000, payment: null };
    this.rows.push(row);
    return this.order(row);
  }

  private move(command: Extract<Command, { orderId: string }>) {
    const row = this.rows.find((_, i) => command.orderId === `o${i + 1}-n`);
    if (!row || (command.type === 'cancel' && command.onlyFor && command.onlyFor !== row.buyer))
      return 'unknown_order';
    const next = LIFE[this.status(row)]![command.type];
    if (!next) return `order_${this.status(row)}`;
    if (command.type === 'confirm') {
      if (row.payment && command.reference && row.payment !== command.reference) return 'order_confirmed';
      if (next !== 'same') row.payment = command.reference;
    }
    if (command.type === 'extend') {
      if (command.expiresAt < row.deadline) return 'invalid_request';
      if (command.expiresAt === row.deadline) return `still ${this.order(row)}`;
      row.deadline = command.expiresAt;
    }
    if (next === 'same') return `still ${this.order(row)}`;
    row.state = next;
    return this.order(row);
  }

  private status(row: Row) {
    return row.state === 'held' && this.now >= row.deadline ? 'expired' : row.state;
  }

  private units(statuses: string[], buyer?: string | null) {
    const counted = this.rows.filter(
      (row) => statuses.includes(this.status(row)) && (!buyer || row.buyer === buyer),
    );
    return counted.reduce((sum, row) => sum + row.quantity, 0);
  }

  private order(row: Row) {
    return `${this.status(row)} #${this.rows.indexOf(row) + 1}, ${this.figures().available} left`;
  }

  private stock() {
    return `${this.figures().available} of ${this.figures().total}`;
  }
}

function backwards({ startsAt, endsAt }: any) {
  return (startsAt ?? -Infinity) >= (endsAt ?? Infinity);
}
