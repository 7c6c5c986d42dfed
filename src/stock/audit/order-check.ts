import { MAX_PAGE } from '../../http/page.js';
import type { Order } from '../rules/model.js';
import { decodeOrder } from '../store/format.js';
import type { ProductKeys } from '../store/keys.js';
import type { StockRedis } from '../store/stock-redis.js';
import type { Findings } from './findings.js';
import { fingerprint, type Entry } from './ledger.js';
import type { Replay } from './replay.js';

export interface AuditContext {
  redis: StockRedis;
  keys: ProductKeys;
  replay: Replay;
  findings: Findings;
}

/** Compares orders 1 to `count`, and their deadlines, with what their events say. */
export async function checkOrders(
  { redis, keys, replay, findings }: AuditContext,
  count: number,
): Promise<void> {
  for (let first = 1; first <= count; first += MAX_PAGE) {
    const numbers = Array.from({ length: Math.min(MAX_PAGE, count - first + 1) }, (_, i) => first + i);
    const [head, stored, deadlines] = await redis.look<[(string | null)[], (string | null)[]]>(
      keys,
      ['HMGET', keys.orders, ...numbers],
      ['ZMSCORE', keys.holds, ...numbers],
    );
    await replay.advanceTo(head);
    numbers.forEach((number, i) => {
      const text = stored[i];
      const order = text ? tryDecode(text) : undefined;
      if (!text || !order)
        return findings.add('order', `Order number ${number} ${text ? 'cannot be read' : 'is missing'}.`);

      const difference = differenceOf(order, text, replay.ledger.entry(number));
      if (difference) return findings.add('order', `Order ${order.id} ${difference}.`);
      const deadline = deadlines[i] ? Number(deadlines[i]) : null;
      if (deadline !== (order.status === 'held' ? order.expiresAt : null)) {
        findings.add(
          'hold',
          `Order ${order.id} is ${order.status}, and the list of holds disagrees about its expiry.`,
        );
      }
    });
  }
}

function tryDecode(text: string): Order | undefined {
  try {
    return decodeOrder(text);
  } catch {
    return undefined;
  }
}

function differenceOf(order: Order, text: string, entry: Entry | undefined): string | undefined {
  if (!entry) return 'has no event';
  if (entry.whole === fingerprint(text)) return undefined;
  if (entry.status !== order.status) return `is ${order.status}, but its last event says ${entry.status}`;
  if (entry.quantity !== order.quantity)
    return `has quantity ${order.quantity}, but its last event says ${entry.quantity}`;
  if (entry.buyer !== fingerprint(order.buyerId ?? '')) return 'has another buyer than its last event';
  return 'differs from its last event in its id, its times or its reference';
}
