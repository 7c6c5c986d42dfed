// What support does to an order or an entry that it has found.
import type { RefundInput } from '../../contract/inputs.js';
import type { EntryView, OrderView } from '../../contract/views.js';
import { once } from './actions.js';
import { openForm } from './form.js';
import { FieldError } from './form-values.js';
import { client } from './session.js';
import { counted, figure } from './wording.js';

export function openConfirm({ id, productId, status }: OrderView): void {
  const evenIfExpired = status === 'expired';
  openForm({
    title: `Confirm order ${id}?`,
    note: evenIfExpired
      ? 'Its hold has expired. It takes its units again if they are still available.'
      : 'The order counts as paid.',
    fields: [{ name: 'reference', label: 'Payment reference', placeholder: 'None' }],
    submitLabel: 'Confirm the order',
    async submit(values) {
      await client.confirm(productId, id, { reference: values.text('reference'), evenIfExpired });
      return `Confirmed order ${id}.`;
    },
  });
}

export function openCancel({ id, productId }: OrderView): void {
  openForm({
    title: `Cancel order ${id}?`,
    note: 'Its units go back on sale, and it can no longer be paid.',
    submitLabel: 'Cancel the order',
    danger: true,
    async submit() {
      return `Order ${id} is ${(await client.cancel(productId, id)).status}.`;
    },
  });
}

export function openRefund(order: OrderView): void {
  const { id, productId } = order;
  const lines = (order.items ?? [{ ...order, variantId: undefined }])
    .map(({ variantId, quantity, refundedQuantity = 0 }, i) => ({
      name: `units${i}`,
      variantId,
      left: quantity - refundedQuantity,
    }))
    .filter(({ left }) => left > 0);
  openForm({
    title: `Refund order ${id}?`,
    note: 'This records the refund. The money is returned through your payment provider.',
    fields: [
      ...lines.map(({ name, variantId, left }) => ({
        name,
        label: variantId === undefined ? 'Units to refund' : `Units of ${variantId} to refund`,
        value: left,
      })),
      {
        name: 'writeOff',
        label: 'The refunded units',
        choices: [
          ['', 'Go back on sale'],
          ['yes', 'Are written off'],
        ],
      },
    ],
    submitLabel: 'Refund the order',
    danger: true,
    async submit(values) {
      const items = lines.flatMap(({ name, variantId, left }) => {
        const quantity = values.whole(name) ?? 0;
        if (quantity < 0 || quantity > left)
          throw new FieldError(name, `This must be from 0 to ${figure(left)}.`);
        return quantity === 0 ? [] : [{ variantId: variantId!, quantity }];
      });
      if (items.length === 0) throw new FieldError(lines[0]!.name, 'Refund at least one unit.');
      const units = order.items ? { items } : { quantity: items[0]!.quantity };
      // A refund that names its units moves the product to format 2, so a whole one names none.
      const isWhole = items.reduce((sum, item) => sum + item.quantity, 0) === order.quantity;
      const input: RefundInput = { ...(!isWhole && units), restock: !values.text('writeOff') };
      const { quantity, refundedQuantity = quantity } = await once(
        { productId, id, ...input },
        (idempotencyKey) => client.refund(productId, id, { ...input, idempotencyKey }),
      );
      return `Order ${id} now has ${figure(refundedQuantity)} of ${counted(quantity, 'unit')} refunded.`;
    },
  });
}

export function openWithdraw(productId: string, { buyerId }: EntryView): void {
  openForm({
    title: `Withdraw the entry of ${buyerId}?`,
    note: `The buyer loses their place for ${productId}, and may enter again.`,
    submitLabel: 'Withdraw the entry',
    danger: true,
    async submit() {
      await client.withdraw(productId, buyerId);
      return `Withdrew the entry of ${buyerId}.`;
    },
  });
}
