import { Inject, Injectable } from '@nestjs/common';
import type { AuditReport } from '../../contract/views.js';
import { JobLimit } from '../queries/checks.js';
import { UNKNOWN_PRODUCT } from '../rules/results.js';
import { readSetOf } from '../rules/read-set.js';
import { StockStore } from '../store/store.js';
import { errorOf } from '../views.js';
import { Findings } from './findings.js';
import { RebuiltSale } from './rebuilt-sale.js';
import { BuyerCheck, checkCounts, checkEntries, checkOrders } from './record-checks.js';
import { Replay } from './replay.js';

const BLOCKS_PER_READ = 1000;

/** Checks a product's counters, terms, orders, buyers and events against each other, with no lock. */
@Injectable()
export class Auditor {
  /** Hears of each finished audit, so that the dashboard can show a failure to everyone. */
  onAudited?: (productId: string, problems: number) => void;
  private readonly limit = new JobLimit('audits', 2);

  constructor(@Inject(StockStore) private readonly store: StockStore) {}

  async audit(productId: string): Promise<AuditReport> {
    const findings = new Findings();
    const finish = this.limit.start();
    const counts = await this.check(productId, findings).finally(finish);
    this.onAudited?.(productId, findings.count);
    return { ok: findings.count === 0, problems: findings.listed, problemCount: findings.count, ...counts };
  }

  private async check(
    productId: string,
    findings: Findings,
  ): Promise<Pick<AuditReport, 'checked' | 'overrides'>> {
    const { product, damaged } = await this.store.getProducts([productId])[0]!;
    if (!product && !damaged) throw errorOf(productId, UNKNOWN_PRODUCT);
    const rebuilt = new RebuiltSale(findings, product?.waitingList);
    const replay = new Replay(this.store, rebuilt, findings);
    const buyers = new BuyerCheck(rebuilt, findings);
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
          checkCounts(page, rebuilt, findings);
          break;
        case 'orders':
          checkOrders(page, rebuilt, findings);
          orders += page.orders.length;
          break;
        case 'buyers':
          buyers.addPage(page);
          break;
        case 'entries':
          checkEntries(page, rebuilt, findings);
          break;
        case 'buyersWithoutOrders':
          buyers.addWithoutOrders(page);
      }
    }
    buyers.finishBuyer();

    for (const blocked = [...rebuilt.blocked]; blocked.length > 0;) {
      const buyerIds = blocked.splice(0, BLOCKS_PER_READ);
      const { meta, state } = await this.store.read([{ ...readSetOf(productId), buyerIds }])[0]!;
      await replay.advanceTo(meta);
      for (const id of buyerIds.filter((one) => rebuilt.blocked.has(one) && !state.buyers.get(one)?.block))
        findings.add('buyer', `Buyer ${JSON.stringify(id)} was blocked, but the block is not stored.`);
    }
    const checked = { orders, events: replay.events, buyers: buyers.checked };
    return rebuilt.overrides > 0 ? { checked, overrides: rebuilt.overrides } : { checked };
  }
}
