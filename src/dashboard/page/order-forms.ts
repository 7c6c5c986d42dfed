// What support does to an order, an entry or a buyer.
import type { EntryView, OrderView } from '../../contract/views.js';
import { client } from './api.js';
import { REASON, type Form } from './dialog.js';
import { refuse, timeField } from './form-values.js';
import { counted, figure, joined, localAndUtc, money, unitsOf } from './wording.js';

/** Every dialog of an order says whom it is for, what it has and how much it cost. */
function about(order: OrderView): string {
  const { buyerId, productId, items, amount, currency } = order;
  const what = joined(' of ', [unitsOf(order), items && productId]);
  return `${buyerId ?? 'A buyer with no name'} ordered ${joined(' for ', [what, money(amount, currency)])}.`;
}

export const confirmForm = (order: OrderView): Form => ({
  title: `Confirm order ${order.id}`,
  about: about(order),
  fields: [{ name: 'reference', label: 'Payment reference' }, REASON],
  submit: 'Confirm the order',
  plan(values) {
    const { productId, id, amount, status } = order;
    const input = { reference: values.text('reference'), amount, evenIfExpired: status === 'expired' };
    return {
      effects: ['It counts as paid.', input.evenIfExpired && 'It has expired, so it needs its units again.'],
      send: ({ reason }) =>
        client.confirm(productId, id, { ...input, reason }).then(() => 'The order is paid.'),
    };
  },
});

export const extendForm = (order: OrderView): Form => ({
  title: `Extend order ${order.id}`,
  about: about(order),
  fields: [
    { name: 'expiresAt', label: 'To be paid by', type: 'datetime-local', value: timeField(order.expiresAt) },
    REASON,
  ],
  submit: 'Extend the hold',
  plan(values) {
    const expiresAt = values.time('expiresAt') ?? refuse('expiresAt');
    if (expiresAt <= order.expiresAt!) refuse('expiresAt', 'Choose a later time.');
    return {
      effects: [`Its units stay held until ${localAndUtc(expiresAt)}.`],
      send: ({ reason }) =>
        client.extend(order.productId, order.id, { expiresAt, reason }).then(() => 'The hold is extended.'),
    };
  },
});

export const cancelForm = (order: OrderView): Form => ({
  title: `Cancel order ${order.id}`,
  about: about(order),
  fields: [REASON],
  submit: 'Cancel the order',
  kind: 'danger',
  plan: () => ({
    effects: ['Its units go back on sale, and it can no longer be paid.'],
    send: async ({ reason }) =>
      `The order is ${(await client.cancel(order.productId, order.id, { reason })).status}.`,
  }),
});

export function refundForm(order: OrderView): Form {
  const { productId, id, currency, status } = order;
  const { refundedQuantity = null, refundedAmount = null, netAmount } = order;
  const whole = { ...order, variantId: productId, price: (order.amount ?? 0) / order.quantity };
  const lines = (order.items ?? [whole])
    .map((line, i) => ({ ...line, name: `units${i}`, left: line.quantity - (line.refundedQuantity ?? 0) }))
    .filter(({ left }) => left > 0 && status === 'confirmed');
  const choices = { '': 'Go back on sale', yes: 'Are written off' };
  const priced = netAmount !== undefined;
  return {
    title: `Refund order ${id}`,
    about: joined(' ', [
      about(order),
      refundedAmount && `${money(refundedAmount, currency)} is refunded already.`,
    ]),
    fields: [
      ...lines.map(({ name, variantId, left }) => ({
        name,
        label: `Units of ${variantId}`,
        placeholder: `0 to ${left}`,
      })),
      lines.length > 0 && { name: 'writeOff', label: 'The refunded units', choices },
      priced && { name: 'amount', label: `Amount in ${currency}`, placeholder: 'The price of the units' },
      { name: 'reference', label: 'Refund reference' },
      REASON,
    ],
    submit: 'Record the refund',
    kind: 'danger',
    plan(values) {
      const chosen = lines
        .map((line) => ({ ...line, quantity: values.whole(line.name, 0, line.left) ?? 0 }))
        .filter(({ quantity }) => quantity > 0);
      const price = chosen.reduce((sum, { price = 0, quantity }) => sum + price * quantity, 0);
      const amount = priced ? (values.amount('amount', currency) ?? Math.min(price, netAmount)) : undefined;
      if (chosen.length === 0 && !amount) refuse(lines[0]?.name ?? 'amount', 'Say what to refund.');
      if (amount! > netAmount!) refuse('amount', `Only ${money(netAmount, currency)} is left to refund.`);
      const items = chosen.map(({ variantId, quantity }) => ({ variantId, quantity }));
      const restock = !values.text('writeOff');
      const units = items[0] && { restock, ...(order.items ? { items } : { quantity: items[0].quantity }) };
      const expect = { status, refundedQuantity, refundedAmount };
      const input = { ...units, amount, reference: values.text('reference'), expect };
      return {
        effects: [
          units
            ? `${unitsOf({ ...order, items })}: ${restock ? 'back on sale' : 'written off'}.`
            : 'No unit comes back.',
          `This records the refund. Return ${money(amount, currency) || 'the money'} through your payment provider.`,
        ],
        send: ({ reason, idempotencyKey }) =>
          client
            .refund(productId, id, { ...input, reason, idempotencyKey })
            .then(() => 'The refund is recorded.'),
      };
    },
  };
}

export const withdrawForm = (productId: string, { buyerId, quantity, variantId }: EntryView): Form => ({
  title: `Withdraw the entry of ${buyerId}`,
  about: `It is for ${figure(quantity)} × ${joined(' of ', [variantId, productId])}.`,
  fields: [REASON],
  submit: 'Withdraw the entry',
  kind: 'danger',
  plan: () => ({
    effects: ['The buyer loses their place, and may enter again.'],
    send: ({ reason }) =>
      client.withdraw(productId, buyerId, { reason }).then(() => 'The entry is withdrawn.'),
  }),
});

export const blockForm = (productId: string, buyerId?: string): Form => ({
  title: `Block buyers from ${productId}`,
  fields: [{ name: 'buyerIds', label: 'Buyer ids, one on each line', type: 'lines', value: buyerId }, REASON],
  submit: 'Block',
  kind: 'danger',
  plan(values) {
    const buyerIds = [...new Set((values.text('buyerIds') ?? refuse('buyerIds')).split(/\s*\n\s*/))];
    const who = buyerIds.length === 1 ? buyerIds[0]! : counted(buyerIds.length, 'buyer');
    return {
      effects: [
        `${who} can no longer buy or enter. Holds are cancelled and entries withdrawn. Paid orders stay.`,
      ],
      send: ({ reason }) => client.blockBuyers(productId, { buyerIds, reason }).then(() => `Blocked ${who}.`),
    };
  },
});

export const unblockForm = (productId: string, buyerId: string): Form => ({
  title: `Unblock ${buyerId}`,
  fields: [REASON],
  submit: 'Unblock',
  plan: () => ({
    effects: [
      `${buyerId} can buy ${productId} again. Cancelled holds and withdrawn entries do not come back.`,
    ],
    send: ({ reason }) =>
      client.unblockBuyer(productId, buyerId, { reason }).then(() => `Unblocked ${buyerId}.`),
  }),
});
