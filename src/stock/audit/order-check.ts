import type { Order } from '../rules/model.js';
import type { AuditPage } from '../store/store.js';
import type { Findings } from './findings.js';
import { orderFingerprint, type Ledger, type LedgerOrder } from './ledger.js';
import { fingerprint } from './word-table.js';

/** Compares stored orders, and their deadlines, with what their events say. */
export function checkOrders(
  { orders }: AuditPage & { kind: 'orders' },
  ledger: Ledger,
  findings: Findings,
): void {
  for (const { number, order, lapsesAt } of orders) {
    if (typeof order === 'string') {
      findings.add(
        'order',
        `Order number ${number} ${order === 'missing' ? 'is missing' : 'cannot be read'}.`,
      );
      continue;
    }
    const difference = differenceOf(order, ledger.order(number));
    if (difference) {
      findings.add('order', `Order ${order.id} ${difference}.`);
    } else if (lapsesAt !== (order.status === 'held' ? order.expiresAt : null)) {
      findings.add(
        'hold',
        `Order ${order.id} is ${order.status}, and the list of holds disagrees about its expiry.`,
      );
    }
  }
}

function differenceOf(order: Order, logged: LedgerOrder | undefined): string | undefined {
  if (!logged) return 'has no event';
  if (logged.whole === orderFingerprint(order) && logged.reference === fingerprint(order.reference ?? ''))
    return undefined;
  if (logged.status !== order.status) return `is ${order.status}, but its last event says ${logged.status}`;
  if (logged.quantity !== order.quantity)
    return `has quantity ${order.quantity}, but its last event says ${logged.quantity}`;
  if (logged.buyer !== fingerprint(order.buyerId ?? '')) return 'has another buyer than its last event';
  return 'differs from its last event in its id, its times, its items, its amount or its reference';
}
