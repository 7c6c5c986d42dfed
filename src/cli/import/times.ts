// Reads times as spreadsheets write them. It never guesses a time zone, a century or the order of day and month.
import { Temporal } from 'temporal-polyfill';
import { CellError } from './problems.js';

export interface TimeOptions {
  timezone?: string;
  dateOrder?: 'dmy' | 'mdy';
}

const EXAMPLE = 'such as 2027-01-31 20:00';
const MONTHS = 'january february march april may june july august september october november december'.split(
  ' ',
);
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b/i;
const DATE_AND_TIME =
  /^(?<date>.+?)(?:T|\s+at\s+|[\s,日]+)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?\s*(?:(?<half>[ap])\.?m\.?)?\s*(?<zone>.*)$/i;
const OFFSET = /^(?:Z|UTC|GMT)?\s*(?:(?<sign>[+-])(?<hours>\d\d?)(?::?(?<minutes>\d\d))?)?$/i;

/** Abbreviations such as CST and IST are refused, since each stands for several zones. */
export function isZone(name: string): boolean {
  if (!/\/|^UTC$|^[+-]/i.test(name)) return false;
  try {
    return Boolean(Temporal.Now.zonedDateTimeISO(name));
  } catch {
    return false;
  }
}

/** As ISO 8601 in UTC. */
export function readTime(text: string, { timezone, dateOrder }: TimeOptions): string {
  const parts = DATE_AND_TIME.exec(text.normalize('NFKC').replace(WEEKDAY, ''))?.groups;
  if (!parts) throw new CellError(`must be a date with a time of day, ${EXAMPLE}.`);
  const { date, hour, minute, second = '0', fraction = '', half, zone } = parts;
  const local = realTime({
    ...readDate(date!, dateOrder),
    hour: half ? hourOfDay(Number(hour), half) : Number(hour),
    minute: Number(minute),
    second: Number(second),
    millisecond: Number(fraction.slice(0, 3).padEnd(3, '0')),
  });
  const timeZone = zone ? readZone(zone) : timezone;
  if (!timeZone) {
    throw new CellError(
      'has no time zone. Add --timezone, such as --timezone Europe/Berlin, or end it with an offset.',
    );
  }
  try {
    return new Date(
      local.toZonedDateTime(timeZone, { disambiguation: 'reject' }).epochMilliseconds,
    ).toISOString();
  } catch {
    throw new CellError(
      `is skipped or comes twice in ${timeZone}, as the clocks change. End it with an offset.`,
    );
  }
}

function readDate(
  text: string,
  order: TimeOptions['dateOrder'],
): { year: number; month: number; day: number } {
  const words =
    text
      .toLowerCase()
      .replace(/(?<=\d)(st|nd|rd|th)\b/g, '')
      .match(/\d+|[a-z]+/g) ?? [];
  const yearAt = words.findIndex((word) => /^[1-9]\d{3}$/.test(word));
  if (words.length !== 3 || (yearAt !== 0 && yearAt !== 2)) {
    throw new CellError(`must have a day, a month and a year of four digits, ${EXAMPLE}.`);
  }
  const year = Number(words.splice(yearAt, 1)[0]);
  const nameAt = words.findIndex((word) => /\D/.test(word));
  if (nameAt >= 0) {
    const name = words[nameAt]!;
    const month = MONTHS.findIndex((full) => name.length >= 3 && full.startsWith(name)) + 1;
    if (month === 0) throw new CellError(`must give its month as a number or in English, ${EXAMPLE}.`);
    return { year, month, day: Number(words[1 - nameAt]) };
  }
  const [first, second] = words.map(Number) as [number, number];
  if (yearAt === 2 && !order && first !== second && first <= 12 && second <= 12) {
    throw new CellError('could have its day or its month first. Add --date-order dmy or --date-order mdy.');
  }
  const dayFirst = yearAt === 2 && (order ? order === 'dmy' : first > 12);
  return dayFirst ? { year, month: second, day: first } : { year, month: first, day: second };
}

function hourOfDay(hour: number, half: string): number {
  return hour < 1 || hour > 12 ? NaN : (hour % 12) + (half.toLowerCase() === 'p' ? 12 : 0);
}

function realTime(fields: Temporal.PlainDateTimeLike): Temporal.PlainDateTime {
  try {
    return Temporal.PlainDateTime.from(fields, { overflow: 'reject' });
  } catch {
    throw new CellError('is not a real date and time.');
  }
}

function readZone(text: string): string {
  const offset = OFFSET.exec(text)?.groups;
  const { sign = '+', hours = '0', minutes = '00' } = offset ?? {};
  const zone = offset ? `${sign}${hours.padStart(2, '0')}:${minutes}` : text;
  if (isZone(zone)) return zone;
  throw new CellError(
    'must end with an offset such as +01:00, with a zone such as Europe/Berlin, or with the time.',
  );
}
