import { Injectable } from '@nestjs/common';
import { JobLimit } from '../books/job-limit.js';
import { problemOf } from '../books/views.js';
import { UNKNOWN_PRODUCT } from '../rules/commands.js';
import { Log } from '../store/log.js';
import { StockRedis } from '../store/stock-redis.js';
import { checkBuyers } from './buyer-check.js';
import { Findings, type Finding } from './findings.js';
import { checkOrders } from './order-check.js';
import { Replay } from './replay.js';

export interface AuditReport {
  ok: boolean;
  /** The first hundred. */
  problems: Finding[];
  problemCount: number;
  checked: { orders: number; events: number; buyers: number };
}

/** Checks a product's counters, orders, buyers and events against each other, with no lock. */
@Injectable()
export class Auditor {
  private readonly limit = new JobLimit('audits', 2);

  constructor(
    private readonly redis: StockRedis,
    private readonly log: Log,
  ) {}

  audit(productId: string): Promise<AuditReport> {
    return this.limit.run(async () => {
      const findings = new Findings();
      const checked = await this.check(productId, findings);
      return { ok: findings.count === 0, problems: findings.listed, problemCount: findings.count, checked };
    });
  }

  private async check(productId: string, findings: Findings): Promise<AuditReport['checked']> {
    const { redis } = this;
    const keys = redis.keysOf(productId);
    const [head, orders, holds, buyerOrders, newest] = await redis.look<[number, number, number, [string][]]>(
      keys,
      ['HLEN', keys.orders],
      ['ZCARD', keys.holds],
      ['ZCARD', keys.buyerOrders],
      ['XREVRANGE', keys.log, '+', '-', 'COUNT', 1],
    );
    const { product } = head;
    if (!product && !head.damaged) throw problemOf(productId, UNKNOWN_PRODUCT);
    if (head.damaged)
      findings.add('keys', "Redis has lost some of the product's keys, by eviction or by a DEL.");
    if (!product) return { orders: 0, events: 0, buyers: 0 };
    const lastCommit = parseInt(newest[0]?.[0] ?? '0', 10);
    if (lastCommit > head.position.event)
      findings.add('event', `Event ${lastCommit} lies past the end of the log.`);

    const replay = new Replay(this.log, productId, head, findings);
    await replay.advanceTo(head);
    const { ledger } = replay;
    for (const name of ['total', 'available', 'held', 'sold'] as const) {
      findings.compare('counter', name, product[name], ledger.counters[name]);
    }
    findings.compare('counter', 'The count of orders', product.orderCount, ledger.orders);
    findings.compare('order', 'The number of stored orders', orders, ledger.orders);
    findings.compare('hold', 'The number of listed holds', holds, ledger.holds);
    findings.compare('buyer', 'The number of orders listed by buyer', buyerOrders, ledger.ordersWithBuyer);

    const context = { redis, keys, replay, findings };
    const orderCount = Math.max(orders, ledger.orders);
    await checkOrders(context, orderCount);
    const buyers = await checkBuyers(context);
    return { orders: orderCount, events: replay.events, buyers };
  }
}
