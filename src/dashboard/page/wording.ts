const LOCAL = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const figure = (value: number): string => Math.round(value).toLocaleString();

export const counted = (count: number, noun: string): string =>
  `${figure(count)} ${noun}${count === 1 ? '' : 's'}`;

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
