import type { OrderCommand, Refund } from '../../../../src/stock/rules/commands.js';
import { sum, type Line, type Row, type SimpleBooks } from './simple-books.js';

// prettier-ignore
const LIFE: Record<string, Record<string, string>> = {
  held:      { confirm: 'confirmed', cancel: 'cancelled', extend: 'held' },
  confirmed: { confirm: 'same' },
  cancelled: { cancel: 'same' },
  expired:   { cancel: 'same' },
  refunded:  {},
};

export const basketOf = (lines: Line[]) =>
  lines
    .map((line) => `${line.quantity} ${line.variantId}`)
    .sort()
    .join();

/** What happens to an order after its purchase. The answer is `changed`, `same` or an error's code. */
export function changeRow(books: SimpleBooks, row: Row, command: OrderCommand) {
  const status = books.status(row);
  if (command.type === 'refund') return refund(books, row, command);
  const isLatePayment = command.type === 'confirm' && command.evenIfExpired && status === 'expired';
  const next = isLatePayment && books.hasUnitsFor(row.lines) ? 'confirmed' : LIFE[status]![command.type];
  if (!next) return `order_${status}`;
  if (command.type === 'confirm' && command.reference !== null && command.reference !== row.payment) {
    if (row.payment) return 'order_confirmed';
    [row.payment, row.state] = [command.reference, 'confirmed'];
    return 'changed';
  }
  if (command.type === 'extend') {
    if (command.expiresAt < row.deadline) return 'invalid_request';
    if (command.expiresAt === row.deadline) return 'same';
    row.deadline = command.expiresAt;
  }
  if (next === 'same') return 'same';
  row.state = next;
  return 'changed';
}

function refund(books: SimpleBooks, row: Row, { quantity, items, restock = true, key }: Refund) {
  const status = books.status(row);
  const units = items ? sum(items.map((line) => line.quantity)) : quantity;
  const ordered = sum(row.lines.map((line) => line.quantity));
  const request = JSON.stringify([quantity, items && basketOf(items), restock]);
  const earlier = key === undefined ? undefined : row.refunds.get(key);
  if (earlier) return earlier === request ? 'same' : 'idempotency_key_reused';
  if (status === 'refunded' && (units === undefined || (units === ordered && !key))) return 'same';
  if (status !== 'confirmed') return `order_${status}`;

  const left = row.lines.map(({ variantId, quantity, refunded }) => ({
    variantId,
    quantity: quantity - refunded,
  }));
  const unitsLeft = sum(left.map((line) => line.quantity));
  let lines: Line[] = items ?? left;
  if (quantity !== undefined && quantity !== unitsLeft) {
    // A number alone does not say which variant comes back.
    lines = left.filter((line) => line.quantity > 0).map(({ variantId }) => ({ variantId, quantity }));
    if (lines.length > 1) return 'invalid_request';
  }
  const isLeft = (line: Line) =>
    left.some(({ variantId, quantity }) => variantId === line.variantId && quantity >= line.quantity);
  if (!lines.every(isLeft) || ((units ?? ordered) < ordered && !key)) return 'invalid_request';

  for (const { variantId, quantity } of lines) {
    const line = row.lines.find((each) => each.variantId === variantId)!;
    line.refunded += quantity;
    if (!restock) line.writtenOff += quantity;
  }
  if (key !== undefined) row.refunds.set(key, request);
  if (row.lines.every((line) => line.refunded === line.quantity)) row.state = 'refunded';
  return 'changed';
}
