import type { ProductView, VariantView } from '../../contract/views.js';
import type { ProductSummary } from '../../server/monitoring/product-overview.js';
import { act, type Action } from './actions.js';
import { button, element, fill, find, setBadge, setText } from './dom.js';
import { openEntries, openWinners } from './entries.js';
import { refresh, storeNow } from './live-state.js';
import * as forms from './product-forms.js';
import { client } from './session.js';
import { openEdit } from './terms-forms.js';
import { reportTrouble } from './trouble.js';
import { countdown, counted, figure, joined, localAndUtc, money, timeOfDay } from './wording.js';

const PARTS = ['sold', 'held', 'available'] as const;
const MAX_PROBLEMS_SHOWN = 10;

interface Control {
  label: string;
  /** `change` marks what READ_TOKEN is not offered. */
  className: string;
  fits(product: ProductSummary): boolean;
  run(product: ProductSummary, progress: Parameters<Action>[0]): ReturnType<Action> | void;
}

const always = (): boolean => true;
const isWhole = ({ state }: ProductView): boolean => state !== 'damaged';
const isRunning = (product: ProductView): boolean => isWhole(product) && product.state !== 'ended';
const hasList = (product: ProductView): boolean => isWhole(product) && product.waiting !== undefined;

// Those that come and go during a sale are last, so that they do not move the others.
// prettier-ignore
const CONTROLS: Control[] = [
  { label: 'Pause',        className: 'change pause', fits: isRunning, run: togglePause },
  { label: 'Restock',      className: 'change', fits: isWhole,   run: forms.openRestock },
  { label: 'Edit',         className: 'change', fits: isWhole,   run: openEdit },
  { label: 'Variants',     className: 'change', fits: (p) => isWhole(p) && !!p.variants, run: forms.openVariant },
  { label: 'Entries',      className: '',       fits: hasList,   run: openEntries },
  { label: 'Winners',      className: '',       fits: hasList,   run: openWinners },
  { label: 'Audit',        className: '',       fits: always,    run: audit },
  { label: 'CSV',          className: 'csv',    fits: isWhole,   run: download },
  { label: 'Delete',       className: 'change', fits: always,    run: forms.confirmDelete },
  { label: 'End',          className: 'change', fits: isRunning, run: forms.confirmEnd },
  { label: 'Open now',     className: 'change', fits: (p) => p.state === 'scheduled', run: forms.confirmOpenNow },
  { label: 'Skip webhook', className: 'change', fits: (p) => isWhole(p) && !!p.deliveryError, run: forms.confirmSkipWebhook },
];

/** One product. It is updated in place, so that focus and the last outcomes stay. */
export class ProductCard {
  readonly node = find<HTMLTemplateElement>('#product').content.firstElementChild!.cloneNode(
    true,
  ) as HTMLElement;
  private readonly buttons: HTMLButtonElement[];

  constructor(private product: ProductSummary) {
    this.node.ariaLabel = product.id;
    setText(this.part('h3'), product.id);
    this.buttons = CONTROLS.map((control) => {
      const run: Action = async (progress) => await control.run(this.product, progress);
      const made = button(control.label, control.className, () => act(made, this.part('.outcomes'), run));
      return made;
    });
    this.part('.actions').append(...this.buttons);
    this.part('.csv').ariaLabel = 'Download CSV';
  }

  show(product: ProductSummary): void {
    this.product = product;
    this.node.classList.toggle('broken', !isWhole(product));
    setBadge(this.part('.badge'), product.state, product.state.replace('_', ' '));
    for (const name of [...PARTS, 'waiting', 'total'] as const)
      setText(this.part(`.counts .${name} dd`), figure(product[name] ?? 0));
    this.part('.counts .waiting').hidden = product.waiting === undefined;
    setBar(this.part('.bar'), product);
    fill(this.part('.variants'), product.variants?.map((variant) => variantItem(variant, product)) ?? []);
    setText(this.part('.terms'), termsOf(product));
    setText(this.part('.problem'), problemOf(product));
    setText(this.part('.pause'), product.state === 'paused' ? 'Resume' : 'Pause');
    CONTROLS.forEach((control, i) => (this.buttons[i]!.hidden = !control.fits(product)));
    this.tick();
  }

  tick(): void {
    const { startsAt, endsAt, draw } = this.product;
    const until = (time: string | null): number => (time === null ? 0 : Date.parse(time) - storeNow());
    const [toStart, toEnd] = [until(startsAt), until(endsAt)];
    const start = draw?.seed === null ? 'Draw' : 'Starts';
    const text =
      toStart > 0 ? `${start} in ${countdown(toStart)}` : toEnd > 0 ? `Ends in ${countdown(toEnd)}` : '';
    setText(this.part('.countdown'), text);
  }

  private part(selector: string): HTMLElement {
    return find(selector, this.node);
  }
}

/** A pause is urgent and safe to repeat, so it is tried again while the instances are busy. */
async function togglePause({ id, state }: ProductView): Promise<void> {
  await client.updateProduct(id, { paused: state !== 'paused' }, { maxTries: Infinity, timeoutMs: 10_000 });
  await refresh();
}

async function audit({ id }: ProductView, progress: (text: string) => void): Promise<string> {
  progress('Auditing…');
  const { ok, problems, problemCount, checked } = await client.audit(id);
  const scope = `${counted(checked.orders, 'order')} and ${counted(checked.events, 'event')}`;
  const time = timeOfDay(storeNow());
  reportTrouble(`audit ${id}`, ok ? undefined : `The audit of ${id} failed at ${time}.`);
  if (ok) return `Audit passed: ${scope} agreed with the counters at ${time}.`;
  const details = problems.slice(0, MAX_PROBLEMS_SHOWN).map(({ detail }) => detail);
  throw new Error(
    [`Audit failed at ${time}: ${counted(problemCount, 'problem')} in ${scope}.`, ...details].join('\n'),
  );
}

/** A link could carry the token only in its URL. */
async function download({ id }: ProductView, progress: (text: string) => void): Promise<void> {
  progress('Downloading…');
  const pieces: string[] = [];
  for await (const piece of client.exportOrders(id)) pieces.push(piece);
  const href = URL.createObjectURL(new Blob(pieces, { type: 'text/csv' }));
  Object.assign(element('a', ''), { href, download: `${id}-orders.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function setBar(bar: HTMLElement, counters: ProductView | VariantView): void {
  for (const name of PARTS)
    find(`.${name}`, bar).style.width = `${(100 * counters[name]) / counters.total || 0}%`;
}

function variantItem(variant: VariantView, { price, currency }: ProductView): HTMLElement {
  const bar = element('div', 'bar', ...PARTS.map((name) => element('i', name)));
  setBar(bar, variant);
  const notes = [
    ...PARTS.map((name) => `${figure(variant[name])} ${name}`),
    variant.price !== null && variant.price !== price ? money(variant.price, currency!) : '',
  ];
  return element(
    'li',
    '',
    element('strong', '', variant.id),
    bar,
    ...notes.map((note) => element('p', 'muted', note)),
  );
}

function termsOf(product: ProductView): string {
  const { price, currency, perBuyerLimit, holdSeconds, startsAt, endsAt, draw, requires } = product;
  const rules = [
    price !== undefined && money(price, currency!),
    perBuyerLimit && `${figure(perBuyerLimit)} per buyer`,
    holdSeconds && `${figure(holdSeconds)} s to pay`,
    product.capped && 'the variants share the total',
    draw ? (draw.seed === null ? 'draw at the start' : 'draw made') : hasList(product) && 'waiting list',
  ];
  return joined('\n', [
    joined(' · ', rules),
    joined(' · ', [startsAt && `From ${localAndUtc(startsAt)}`, endsAt && `Until ${localAndUtc(endsAt)}`]),
    requires &&
      `Only for ${requires.claim} = ${requires.value}${requires.until ? ` until ${localAndUtc(requires.until)}` : ''}`,
  ]);
}

function problemOf({ state, deliveryError, undelivered }: ProductSummary): string {
  if (state === 'damaged')
    return 'The store has lost some of its data, so it sells nothing. Audit it, then restore a backup or delete it.';
  return deliveryError === null
    ? ''
    : `A webhook is stuck: ${deliveryError}. ${counted(undelivered, 'event')} to deliver.`;
}
