import type { OrderCommand, Refund } from '../../../../src/stock/rules/commands.js';
import { amountOf, sum, type Line, type Row, type SimpleBooks } from './simple-books.js';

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
export function changeRow(books: SimpleBooks, row: Row, command: OrderCommand, mayPayLate: () => boolean) {
  const status = row.state;
  if (command.type === 'refund') return refund(books, row, command);
  let next = LIFE[status]![command.type];
  if (command.type === 'confirm') {
    const { amount = amountOf(row), evenIfExpired, override = false } = command;
    if (amount !== amountOf(row)) return 'amount_mismatch';
    if (
      status === 'expired' &&
      books.hasUnitsFor(row.lines) &&
      (override || (evenIfExpired && mayPayLate()))
    ) {
      next = 'confirmed';
      row.override ||= override;
    }
  }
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

function refund(
  books: SimpleBooks,
  row: Row,
  { quantity, items, amount, restock = true, key, expect }: Refund,
) {
  const units = items ? sum(items.map((line) => line.quantity)) : quantity;
  const ordered = sum(row.lines.map((line) => line.quantity));
  const request = JSON.stringify([quantity, items && basketOf(items), amount, restock]);
  const earlier = key === undefined ? undefined : row.refunds.get(key);
  if (earlier) return earlier === request ? 'same' : 'idempotency_key_reused';
  const isWhole = amount === undefined && (units === undefined || (units === ordered && !key));
  // It is no repeat if none of the units went where this call wants them.
  if (row.state === 'refunded' && isWhole) return row.restocks.includes(restock) ? 'same' : 'order_refunded';
  if (expect && 'reference' in expect && expect.reference !== row.payment) return 'changed_meanwhile';
  const isMoneyOnly = amount !== undefined && units === undefined;
  if (row.state !== 'confirmed' && !(isMoneyOnly && row.state === 'refunded')) return `order_${row.state}`;

  const left = row.lines.map(({ variantId, quantity, refunded }) => ({
    variantId,
    quantity: quantity - refunded,
  }));
  const unitsLeft = sum(left.map((line) => line.quantity));
  let lines: Line[] = items ?? (isMoneyOnly ? [] : left);
  if (quantity !== undefined && quantity !== unitsLeft) {
    // A number alone does not say which variant comes back.
    lines = left.filter((line) => line.quantity > 0).map(({ variantId }) => ({ variantId, quantity }));
    if (lines.length > 1) return 'invalid_request';
  }
  const isLeft = (line: Line) =>
    left.some(({ variantId, quantity }) => variantId === line.variantId && quantity >= line.quantity);
  if (!lines.every(isLeft) || (!isWhole && !key)) return 'invalid_request';
  const moneyLeft = (amountOf(row) ?? 0) - row.returned;
  if (
    amount !== undefined &&
    (amountOf(row) === undefined || amount > moneyLeft || (isMoneyOnly && amount === 0))
  )
    return 'invalid_request';

  let price = 0;
  for (const { variantId, quantity } of lines) {
    const line = row.lines.find((each) => each.variantId === variantId)!;
    line.refunded += quantity;
    price += (line.price ?? 0) * quantity;
    row.restocks.push(restock);
    for (const id of restock ? [] : new Set([null, variantId]))
      books.supplies.push({ variantId: id, quantity: -quantity });
  }
  row.returned += amount ?? Math.min(price, moneyLeft);
  if (key !== undefined) row.refunds.set(key, request);
  if (row.lines.every((line) => line.refunded === line.quantity)) row.state = 'refunded';
  return 'changed';
}
