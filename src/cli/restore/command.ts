import { readFileSync, statSync } from 'node:fs';
import { Command } from 'commander';
import { parse } from 'csv-parse/sync';
import { counted } from '../wording.js';
import type { Payment } from './run.js';

const MAX_FILE_BYTES = 100 * 2 ** 20;
const REQUIRED = ['productId', 'orderId', 'reference', 'quantity'];
const COLUMNS = [...REQUIRED, 'buyerId', 'variantId'];

export const restoreCommand = new Command('restore')
  .description(
    'put the paid orders back into a store that was restored from a backup, before any instance starts',
  )
  .argument(
    '<payments.csv>',
    `the shop's payments, with a row for each item and the columns ${COLUMNS.join(', ')}`,
  )
  .action(async (file: string) => {
    const payments = readPayments(file);
    // Loaded here, so that the other commands start without Nest and the store's client.
    const { restore } = await import('./run.js');
    const failed = await restore(payments);
    if (failed > 0)
      throw new Error(`${counted(failed, 'payment')} could not be restored. Mend that, and run this again.`);
    console.log(
      `Restored ${counted(payments.length, 'payment')}. Their products are paused: resume them when you are ready.`,
    );
  });

function readPayments(file: string): Payment[] {
  if (statSync(file).size > MAX_FILE_BYTES) throw new Error(`${file} is over 100 MB. Split it by product.`);
  const options = {
    bom: true,
    columns: true,
    trim: true,
    skip_records_with_empty_values: true,
    skip_empty_lines: true,
  } as const;
  const payments = new Map<string, Payment>();
  parse<Record<string, string | undefined>>(readFileSync(file), options).forEach((row, i) => {
    const lacking = REQUIRED.find((name) => !row[name]);
    if (lacking)
      throw new Error(`Payment row ${i + 1} has no ${lacking}. The columns are ${COLUMNS.join(', ')}.`);
    const { productId = '', orderId = '', reference = '', buyerId, variantId } = row;
    const name = `${productId}\n${orderId}\n${reference}`;
    const payment = payments.get(name) ?? { productId, orderId, reference, buyerId: buyerId || undefined };
    if (variantId) (payment.items ??= []).push({ variantId, quantity: Number(row.quantity) });
    else payment.quantity = Number(row.quantity);
    payments.set(name, payment);
  });
  return [...payments.values()];
}
