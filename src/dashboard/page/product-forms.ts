// What an operator does to a product during its sale.
import { SeckillError } from '../../client/index.js';
import type { CsvInput } from '../../contract/inputs.js';
import { MAX_UNITS } from '../../contract/terms.js';
import type { ProductView, VariantView } from '../../contract/views.js';
import type { BacklogView } from '../../contract/webhooks.js';
import type { ProductSummary } from '../../server/monitoring/product-overview.js';
import { client, readState, storeNow } from './api.js';
import { REASON, type Field, type Form, type Plan } from './dialog.js';
import { refuse, type FormValues } from './form-values.js';
import { planTerms } from './terms-forms.js';
import { counted, figure, joined } from './wording.js';

const MAX_PROBLEMS_SHOWN = 10;
const CHANGED = new SeckillError('changed_meanwhile', 'It has changed.');

/** A form that sets one term. */
const termForm = (
  product: ProductView,
  verb: string,
  terms: () => Parameters<typeof planTerms>[1],
): Form => ({
  title: `${verb} ${product.id}`,
  fields: [REASON],
  submit: `${verb} the sale`,
  kind: verb === 'End' ? 'danger' : undefined,
  plan: () => planTerms(product, terms()),
});

const now = (): string => new Date(storeNow()).toISOString();

export const pauseForm = (product: ProductView): Form =>
  termForm(product, product.paused ? 'Resume' : 'Pause', () => ({ paused: !product.paused }));
export const openForm = (product: ProductView): Form =>
  termForm(product, 'Open', () => ({ startsAt: now() }));
export const endForm = (product: ProductView): Form => termForm(product, 'End', () => ({ endsAt: now() }));

export function restockForm(product: ProductView, variant?: VariantView): Form {
  const totalOf = (view: ProductView): number =>
    (view.variants?.find(({ id }) => id === variant?.id) ?? view).total;
  const total = totalOf(product);
  return {
    title: `Restock ${joined(' of ', [variant?.id, product.id])}`,
    about: product.capped ? `The variants share a cap of ${figure(product.total)}.` : '',
    fields: [{ name: 'delta', label: 'Units to add', placeholder: 'Or -5 to take 5 away' }, REASON],
    submit: 'Change the stock',
    plan(values) {
      const delta = values.whole('delta', -total, MAX_UNITS - total) || refuse('delta');
      return {
        effects: [`The total goes from ${figure(total)} to ${figure(total + delta)}.`],
        async send({ reason, idempotencyKey, again }) {
          // A restock takes no `expect`, and a colleague may have booked the same delivery.
          if (!again && totalOf(await client.getProduct(product.id)) !== total) throw CHANGED;
          const input = { delta, variantId: variant?.id, reason, idempotencyKey };
          return `The total is ${figure(totalOf(await client.restock(product.id, input)))}.`;
        },
      };
    },
  };
}

export const deleteForm = ({ id, state, sold, held, lastEvent }: ProductSummary): Form => ({
  title: `Delete ${id}`,
  about: joined(' ', [
    'This erases the product for good, with its orders and entries. seckill archive saves them first.',
    state !== 'damaged' && `It has ${figure(sold)} sold and ${figure(held)} held.`,
  ]),
  fields: [{ name: 'typedId', label: 'Type its id to confirm' }],
  submit: 'Delete for good',
  kind: 'danger',
  plan(values) {
    if (values.text('typedId') !== id.trim()) refuse('typedId', `Type ${id} exactly.`);
    const input = { force: true, ifLastEvent: state === 'damaged' ? undefined : lastEvent };
    return { send: () => client.deleteProduct(id, input).then(() => `Deleted ${id}.`) };
  },
});

export const auditForm = (id: string): Form => ({
  title: `Audit ${id}`,
  about:
    'This checks its counters, orders and events against each other. A failure shows among the warnings.',
  submit: 'Run the audit',
  kind: 'read',
  plan: () => ({
    async send() {
      const { ok, problems, problemCount, checked } = await client.audit(id);
      const scope = `${counted(checked.orders, 'order')} and ${counted(checked.events, 'event')}`;
      if (ok) return `The audit passed: ${scope} agree with the counters.`;
      const details = problems.slice(0, MAX_PROBLEMS_SHOWN).map(({ detail }) => detail);
      throw new Error(
        [`The audit found ${counted(problemCount, 'problem')} in ${scope}.`, ...details].join('\n'),
      );
    },
  }),
});

const DECIMAL_MARK: Field = { name: 'comma', label: 'Amounts', choices: { '': '1299.00', yes: '1299,00' } };

/** A link could carry the token only in its URL, so the page fetches the file. */
function planDownload(
  name: string,
  values: FormValues,
  read: (input: CsvInput) => AsyncIterable<string>,
): Plan {
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return {
    effects: [`Its times are those of ${timezone}.`],
    async send() {
      const pieces: string[] = [];
      for await (const piece of read({ timezone, decimalMark: values.text('comma') ? 'comma' : 'point' }))
        pieces.push(piece);
      const href = URL.createObjectURL(new Blob(pieces, { type: 'text/csv' }));
      Object.assign(document.createElement('a'), { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      return `Downloaded ${name}.`;
    },
  };
}

export const ordersCsvForm = (id: string): Form => ({
  title: `The orders of ${id}`,
  fields: [DECIMAL_MARK],
  submit: 'Download',
  kind: 'read',
  plan: (values) => planDownload(`${id}-orders.csv`, values, (csv) => client.exportOrders(id, csv)),
});

export const ledgerForm = (): Form => ({
  title: 'The ledger',
  about: 'It has a row for each payment and each refund. An empty field leaves nothing out.',
  fields: [
    { name: 'from', label: 'From', type: 'datetime-local' },
    { name: 'to', label: 'Before', type: 'datetime-local' },
    { name: 'productId', label: 'Product id' },
    DECIMAL_MARK,
  ],
  submit: 'Download',
  kind: 'read',
  plan(values) {
    const input = { from: values.time('from'), to: values.time('to'), productId: values.text('productId') };
    return planDownload('ledger.csv', values, (csv) => client.exportLedger({ ...input, ...csv }));
  },
});

export const retryWebhookForm = ({ productId, lastError }: BacklogView): Form => ({
  title: `Try the webhooks of ${productId} now`,
  about: `The last try: ${lastError}`,
  submit: 'Try now',
  plan: () => ({ send: () => client.retryWebhooks(productId).then(() => 'The next try is on its way.') }),
});

export const skipWebhookForm = ({ productId, nextEventId, nextEvent, lastError }: BacklogView): Form => ({
  title: `Skip a webhook of ${productId}`,
  about: `The last try: ${lastError}\n${JSON.stringify(nextEvent, null, 2)}`,
  submit: 'Skip the event',
  kind: 'danger',
  plan: () => ({
    effects: ['Your receiver will not get this event. It stays in the event feed.'],
    async send({ again }) {
      // If delivery has gone on meanwhile, this would move the cursor back and repeat events.
      const waits = (await readState({ productId })).productBacklog?.nextEventId === nextEventId;
      if (waits) await client.setWebhookCursor(productId, { after: nextEventId });
      else if (!again) throw CHANGED;
      return 'The event is skipped.';
    },
  }),
});
