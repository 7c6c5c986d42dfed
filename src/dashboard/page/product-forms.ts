// What an operator does to a product during its sale.
import type { SeckillError } from '../../client/index.js';
import type { ProductView } from '../../contract/views.js';
import type { BacklogView } from '../../contract/webhooks.js';
import { once } from './actions.js';
import { openForm, type Field } from './form.js';
import { FieldError, missing } from './form-values.js';
import { storeNow } from './live-state.js';
import { client } from './session.js';
import { counted, figure, joined } from './wording.js';

export function openRestock({ id, variants, capped }: ProductView): void {
  const choices: Field['choices'] = variants?.map((variant) => [variant.id, variant.id]);
  if (capped) choices?.push(['', 'The cap that they share']);
  openForm({
    title: `Restock ${id}`,
    submitLabel: 'Change stock',
    fields: [
      ...(choices ? [{ name: 'variantId', label: 'Variant', choices }] : []),
      { name: 'delta', label: 'Units to add', hint: 'A negative number takes units away.' },
    ],
    async submit(values) {
      const input = {
        delta: values.whole('delta') ?? missing('delta'),
        variantId: values.text('variantId') ?? undefined,
      };
      const { replayed } = await once({ id, ...input }, (idempotencyKey) =>
        client.restock(id, { ...input, idempotencyKey }),
      ).catch((error: SeckillError) => {
        throw error.code === 'insufficient_stock' ? new FieldError('delta', error.message) : error;
      });
      const what = `${joined(' ', [id, input.variantId])} by ${figure(input.delta)}`;
      return replayed
        ? `An earlier try had already changed the stock of ${what}. It was not changed again.`
        : `Changed the stock of ${what}.`;
    },
  });
}

export function openVariant({ id, currency }: ProductView): void {
  openForm({
    title: `Variants of ${id}`,
    note: 'Add a variant, or change the price of one. A new variant has no units until you restock it.',
    submitLabel: 'Save',
    fields: [
      { name: 'variantId', label: 'Variant id' },
      { name: 'price', label: joined(' in ', ['Price', currency]), placeholder: "The product's price" },
    ],
    async submit(values) {
      const variantId = values.id('variantId');
      await client.setVariant(id, variantId, { price: values.amount('price', currency) });
      return `Saved variant ${variantId} of ${id}.`;
    },
  });
}

export function confirmOpenNow({ id, draw, waiting = 0 }: ProductView): void {
  openForm({
    title: `Open ${id} now?`,
    note:
      draw?.seed === null
        ? `The draw is made at once, among ${counted(waiting, 'entry', 'entries')}. It cannot be made again.`
        : 'Buyers can buy at once.',
    submitLabel: 'Open the sale',
    async submit() {
      await client.updateProduct(id, { startsAt: new Date(storeNow()) });
      return `Opened ${id}.`;
    },
  });
}

export function confirmEnd({ id, startsAt, waiting }: ProductView): void {
  openForm({
    title: `End ${id} now?`,
    note: joined(' ', [
      'Nothing more is sold. Held orders can still be paid.',
      waiting !== undefined && 'The waiting list closes for good, and every entry that still waits has lost.',
    ]),
    submitLabel: 'End the sale',
    danger: true,
    async submit() {
      const now = storeNow();
      // A sale must start before it ends.
      const start = startsAt !== null && Date.parse(startsAt) >= now ? new Date(now - 1) : undefined;
      await client.updateProduct(id, { startsAt: start, endsAt: new Date(now) });
      return `Ended ${id}.`;
    },
  });
}

export function confirmDelete({ id, state, sold, held }: ProductView): void {
  openForm({
    title: `Delete ${id}?`,
    note: joined(' ', [
      'This erases the product for good, with its orders, entries and undelivered webhooks.',
      state !== 'damaged' && `It has ${figure(sold)} sold and ${figure(held)} held.`,
    ]),
    fields: [{ name: 'typedId', label: 'Type its id to confirm' }],
    submitLabel: 'Delete for good',
    danger: true,
    async submit(values) {
      if (values.text('typedId') !== id) throw new FieldError('typedId', `Type ${id} exactly.`);
      await client.deleteProduct(id, { force: true });
      return `Deleted ${id}.`;
    },
  });
}

export async function confirmSkipWebhook({ id }: ProductView): Promise<string | void> {
  const { nextEventId, lastError } = await backlogOf(id);
  if (!nextEventId || !lastError) return 'No webhook is stuck any more.';
  openForm({
    title: `Skip a webhook of ${id}?`,
    note: `Event ${nextEventId} failed with: ${lastError}. Your receiver will not get it. It stays in the event feed.`,
    submitLabel: 'Skip the event',
    danger: true,
    async submit() {
      // If delivery has gone on meanwhile, this would move the cursor back and repeat events.
      if ((await backlogOf(id)).nextEventId !== nextEventId) return `Event ${nextEventId} no longer waits.`;
      await client.setWebhookCursor(id, { after: nextEventId });
      return `Skipped event ${nextEventId}.`;
    },
  });
}

async function backlogOf(productId: string): Promise<Partial<BacklogView>> {
  for await (const backlog of client.iterateWebhookBacklog({ limit: 1000 }))
    if (backlog.productId === productId) return backlog;
  return {};
}
