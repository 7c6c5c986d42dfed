import type { SeckillError } from '../../client/index.js';
import { toDecimal } from '../../contract/money.js';
import type { OrderView } from '../../contract/views.js';

const LOCAL = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const figure = (value: number): string => Math.round(value).toLocaleString();

export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${figure(count)} ${count === 1 ? noun : plural}`;

export const money = (amount: number | null | undefined, currency: string | undefined): string =>
  typeof amount === 'number' && currency ? `${toDecimal(amount, currency)}\u00A0${currency}` : '';

export const timeOfDay = (instant: number): string => new Date(instant).toLocaleTimeString();

export const localTime = (instant: string): string => LOCAL.format(new Date(instant));

/** UTC's date is given only where it differs. */
export function localAndUtc(instant: string | number): string {
  const time = new Date(instant);
  const utc = time.toISOString().slice(time.getDate() === time.getUTCDate() ? 11 : 0, 19);
  return `${LOCAL.format(time)} (${utc.replace('T', '\u00A0')}\u00A0UTC)`;
}

/** Such as 2d 03:04:05. */
export function countdown(ms: number): string {
  const seconds = Math.max(0, Math.ceil(ms / 1000));
  const days = Math.floor(seconds / 86_400);
  return `${days > 0 ? `${days}d ` : ''}${new Date(seconds * 1000).toISOString().slice(11, 19)}`;
}

/** Joins the parts that are there. */
export function joined(separator: string, parts: unknown[]): string {
  return parts.filter((part) => typeof part === 'string' && part !== '').join(separator);
}

export function unitsOf(order: Pick<OrderView, 'items' | 'quantity' | 'productId'>): string {
  const lines = order.items ?? [{ quantity: order.quantity, variantId: order.productId }];
  return lines.map(({ quantity, variantId }) => `${figure(quantity)} × ${variantId}`).join(', ');
}

/** The client's messages about the network are written for a programmer. */
export function explain({ code, requestId, message }: SeckillError): string {
  if (code !== 'busy' || requestId !== undefined) return message;
  return `This page gets no answer from ${location.host}. Other instances may still be selling.`;
}
