import type { AuditPage } from '../store/store.js';
import type { Findings } from './findings.js';
import type { Ledger } from './ledger.js';
import { fingerprint } from './word-table.js';

/** Compares each buyer's total with their orders, one buyer at a time. */
export class BuyerCheck {
  checked = 0;
  private buyer = { id: '', numbers: [] as number[], total: 0 };

  constructor(
    private readonly ledger: Ledger,
    private readonly findings: Findings,
  ) {}

  addPage({ orders, totals }: AuditPage & { kind: 'buyers' }): void {
    // A buyer whose orders span pages is judged in the snapshot that ends them.
    this.buyer.total = totals.get(this.buyer.id) ?? 0;
    for (const { buyerId, number } of orders) {
      if (buyerId !== this.buyer.id) {
        this.finishBuyer();
        this.buyer = { id: buyerId, numbers: [], total: totals.get(buyerId) ?? 0 };
      }
      if (this.ledger.order(number)?.buyer === fingerprint(buyerId)) this.buyer.numbers.push(number);
      else
        this.findings.add(
          'buyer',
          `Buyer ${JSON.stringify(buyerId)} is listed with order number ${number}, which no event gives them.`,
        );
    }
  }

  /** Call it after the last page of buyers, before the ledger moves on. */
  finishBuyer(): void {
    const { id, numbers, total } = this.buyer;
    if (numbers.length === 0) return;
    const units = numbers.splice(0).reduce((sum, number) => sum + this.ledger.unitsKeptBy(number), 0);
    this.findings.compare('buyer', `The total of buyer ${JSON.stringify(id)}`, total, units);
    this.checked++;
  }
}
