import { Inject, Injectable } from '@nestjs/common';
import type { AuditReport } from '../../contract/views.js';
import { JobLimit } from '../queries/job-limit.js';
import { UNKNOWN_PRODUCT } from '../rules/commands.js';
import { waitingCount } from '../rules/waiting-list.js';
import { StockStore, type AuditPage } from '../store/store.js';
import { errorOf } from '../views.js';
import { BuyerCheck } from './buyer-check.js';
import { Findings } from './findings.js';
import { Ledger } from './ledger.js';
import { checkOrders } from './order-check.js';
import { Replay } from './replay.js';

const COUNTERS = ['total', 'available', 'held', 'sold'] as const;

/** Checks a product's counters, orders, buyers and events against each other, with no lock. */
@Injectable()
export class Auditor {
  /** Hears of each finished audit, so that the dashboard can show a failure to everyone. */
  onAudited?: (productId: string, problems: number) => void;
  private readonly limit = new JobLimit('audits', 2);

  constructor(@Inject(StockStore) private readonly store: StockStore) {}

  async audit(productId: string): Promise<AuditReport> {
    const findings = new Findings();
    const finish = this.limit.start();
    const checked = await this.check(productId, findings).finally(finish);
    this.onAudited?.(productId, findings.count);
    return { ok: findings.count === 0, problems: findings.listed, problemCount: findings.count, checked };
  }

  private async check(productId: string, findings: Findings): Promise<AuditReport['checked']> {
    const { product, damaged } = await this.store.getProducts([productId])[0]!;
    if (!product && !damaged) throw errorOf(productId, UNKNOWN_PRODUCT);
    const ledger = new Ledger(findings, product?.waitingList?.draw?.seed);
    const replay = new Replay(this.store, ledger, findings);
    const buyers = new BuyerCheck(ledger, findings);
    let orders = 0;
    for await (const page of this.store.auditPages(productId)) {
      if (page.kind === 'counts') {
        const { product, damaged } = page.meta;
        if (!product && !damaged) throw errorOf(productId, UNKNOWN_PRODUCT);
        if (damaged)
          findings.add(
            'keys',
            "Damaged: the store has lost some of the product's data, such as an evicted key or an emptied table.",
          );
        if (!product) break;
      }
      if (page.kind !== 'buyers') buyers.finishBuyer();
      await replay.advanceTo(page.meta);
      switch (page.kind) {
        case 'counts':
          checkCounts(page, ledger, findings);
          break;
        case 'orders':
          checkOrders(page, ledger, findings);
          orders += page.orders.length;
          break;
        case 'buyers':
          buyers.addPage(page);
          break;
        case 'entries':
          checkEntries(page, ledger, findings);
          break;
        case 'buyersWithoutOrders':
          for (const id of page.buyerIds)
            findings.add(
              'buyer',
              `Buyer ${JSON.stringify(id)} has a total, but no order is listed for them.`,
            );
      }
    }
    buyers.finishBuyer();
    return { orders, events: replay.events, buyers: buyers.checked };
  }
}

function checkCounts(page: AuditPage & { kind: 'counts' }, ledger: Ledger, findings: Findings): void {
  const product = page.meta.product!;
  if (page.lastCommitAtEvent > page.meta.position.event)
    findings.add('event', `Event ${page.lastCommitAtEvent} lies past the end of the log.`);
  for (const name of COUNTERS) findings.compare('counter', name, product[name], ledger.tally.product[name]);
  findings.compare('counter', 'The count of orders', product.orderCount, ledger.orders);
  findings.compare('order', 'The number of stored orders', page.orders, ledger.orders);
  findings.compare('hold', 'The number of listed holds', page.holds, ledger.holds);
  findings.compare(
    'buyer',
    'The number of orders listed by buyer',
    page.ordersWithBuyer,
    ledger.ordersWithBuyer,
  );
  findings.compare(
    'counter',
    'The number of variants',
    product.variants?.length ?? 0,
    ledger.tally.variants.size,
  );
  for (const variant of product.variants ?? []) {
    const rebuilt = ledger.tally.variants.get(variant.id);
    for (const name of COUNTERS)
      findings.compare(
        'counter',
        `${name} of variant ${JSON.stringify(variant.id)}`,
        variant[name],
        rebuilt?.[name] ?? 0,
      );
  }
  const { stored = 0, waiting = 0 } = ledger.list ?? {};
  findings.compare('entry', 'The number of stored entries', page.entries, stored);
  findings.compare('entry', 'The number of entries in the waiting list', page.waitingEntries, waiting);
  findings.compare('entry', 'The count of waiting entries', waitingCount(product), waiting);
}

function checkEntries(
  { entries }: AuditPage & { kind: 'entries' },
  { list }: Ledger,
  findings: Findings,
): void {
  for (const { buyerId, entry, listed } of entries) {
    let difference =
      entry === 'unreadable' ? 'cannot be read' : list ? list.differenceOf(entry) : 'has no event';
    if (entry !== 'unreadable' && listed !== (entry.orderNumber === null))
      difference ??= 'disagrees with the waiting list about whether it waits';
    if (difference) findings.add('entry', `The entry of buyer ${JSON.stringify(buyerId)} ${difference}.`);
  }
}
