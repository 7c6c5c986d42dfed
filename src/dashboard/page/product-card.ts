import type { Overview } from '../../metrics/product-overview.js';
import type { AuditReport } from '../../contract/views.js';
import { ask, productPath, send } from './api.js';
import { openRestock } from './dialogs.js';
import { act, find, setBadge, setText, tell } from './dom.js';
import { countdown, counted, figure, localAndUtc } from './wording.js';

type Product = Overview['products'][number];

const LONG_JOB_MS = 300_000;

/** One product. It is updated in place, so that focus and the last outcome stay. */
export class ProductCard {
  readonly node = find<HTMLTemplateElement>('#product').content.firstElementChild!.cloneNode(
    true,
  ) as HTMLElement;
  private readonly path: string;

  constructor(
    private product: Product,
    private readonly refresh: () => Promise<void>,
  ) {
    this.path = productPath(product.id);
    this.node.ariaLabel = product.id;
    setText(this.part('h3'), product.id);
    this.part('.pause').onclick = () => act(this.node, () => this.togglePause());
    this.part('.restock').onclick = () => openRestock(product.id);
    this.part('.audit').onclick = () => act(this.node, () => this.audit());
    this.part('.csv').onclick = () => act(this.node, () => this.download());
  }

  show(product: Product): void {
    this.product = product;
    setBadge(this.part('.badge'), product.state, product.state.replace('_', ' '));
    for (const name of ['sold', 'held', 'available', 'total'] as const) {
      setText(this.part(`.counts .${name} dd`), figure(product[name]));
      if (name !== 'total')
        this.part(`.bar .${name}`).style.width = `${(100 * product[name]) / product.total || 0}%`;
    }
    setText(this.part('.terms'), termsOf(product));
    setText(this.part('.pause'), product.state === 'paused' ? 'Resume' : 'Pause');
    this.part('.pause').hidden = product.state === 'ended';
  }

  /** `now` is the store's clock, which is the one that opens and ends a sale. */
  tick(now: number): void {
    const until = (time: string | null): number => (time === null ? 0 : Date.parse(time) - now);
    const [toStart, toEnd] = [until(this.product.startsAt), until(this.product.endsAt)];
    const text =
      toStart > 0 ? `Starts in ${countdown(toStart)}` : toEnd > 0 ? `Ends in ${countdown(toEnd)}` : '';
    setText(this.part('.countdown'), text);
  }

  private part(selector: string): HTMLElement {
    return find(selector, this.node);
  }

  private async togglePause(): Promise<void> {
    await send(this.path, { method: 'PATCH', body: { paused: this.product.state !== 'paused' } });
    await this.refresh();
  }

  private async audit(): Promise<string> {
    tell(this.node, '', 'Auditing…');
    const report = await ask<AuditReport>(`${this.path}/audit`, { timeoutMs: LONG_JOB_MS });
    const { ok, problems, problemCount, checked } = report;
    const scope = `${counted(checked.orders, 'order')} and ${counted(checked.events, 'event')}`;
    if (ok) return `Audit passed: ${scope} agree with the counters.`;
    const details = problems.slice(0, 10).map(({ detail }) => detail);
    throw new Error(
      [`Audit failed: ${counted(problemCount, 'problem')} in ${scope}.`, ...details].join('\n'),
    );
  }

  /** A link could carry the token only in its URL. */
  private async download(): Promise<void> {
    tell(this.node, '', 'Downloading…');
    const csv = await (await send(`${this.path}/orders.csv`, { timeoutMs: LONG_JOB_MS })).blob();
    const href = URL.createObjectURL(csv);
    Object.assign(document.createElement('a'), { href, download: `${this.product.id}-orders.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
}

function termsOf({ perBuyerLimit, holdSeconds, undelivered, startsAt, endsAt }: Product): string {
  const rules = [
    perBuyerLimit && `${figure(perBuyerLimit)} per buyer`,
    holdSeconds && `${figure(holdSeconds)} s to pay`,
    undelivered && `${counted(undelivered, 'webhook')} to deliver`,
  ];
  return [
    rules.filter(Boolean).join(' · '),
    startsAt && `From ${localAndUtc(startsAt)}`,
    endsAt && `Until ${localAndUtc(endsAt)}`,
  ]
    .filter(Boolean)
    .join('\n');
}
