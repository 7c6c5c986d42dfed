import type { SeckillError } from '../../client/index.js';
import { toDecimal } from '../../contract/money.js';

const LOCAL = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const figure = (value: number): string => Math.round(value).toLocaleString();

export const counted = (count: number, noun: string, plural = `${noun}s`): string =>
  `${figure(count)} ${count === 1 ? noun : plural}`;

export const money = (amount: number, currency: string): string =>
  `${toDecimal(amount, currency)}\u00A0${currency}`;

export const duration = (ms: number): string =>
  ms < 120_000 ? `${figure(ms / 1000)} s` : `${figure(ms / 60_000)} min`;

export const timeOfDay = (instant: number): string => new Date(instant).toLocaleTimeString();

export const utc = (time: Date): string => `${time.toISOString().slice(0, 19).replace('T', ' ')} UTC`;

/** UTC's date is given only where it differs. */
export function localAndUtc(instant: string | number): string {
  const time = new Date(instant);
  const inUtc = utc(time).slice(time.getDate() === time.getUTCDate() ? 11 : 0);
  return `${LOCAL.format(time)} (${inUtc.replaceAll(' ', '\u00A0')})`;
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

/** The client's messages about the network are written for a programmer. */
export function explain(error: unknown): string {
  const { code, requestId, message } = error as SeckillError;
  if (code === 'outcome_unknown')
    return 'No clear answer came, so this may have taken effect. It is safe to repeat.';
  return code === 'busy' && requestId === undefined ? 'No instance answered.' : message;
}
