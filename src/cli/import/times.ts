// Reads times as spreadsheets write them. It drops no part of a cell, and guesses no zone, century or order.
import { DateTime, FixedOffsetZone, IANAZone, type Zone } from 'luxon';
import type { CellOptions } from './cells.js';

type Found = DateTime | undefined;

const DATE_AND_TIME =
  /^(?<date>.{1,40}?)(?<joint>T|\s+at\s+|[\s,日]{1,9})(?<clock>\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?:(?<half>[ap])\.?m\b\.?)?\s*(?<zone>.*)$/i;
const OFFSET = /^(?:Z|UTC|GMT)?\s*(?:([+-](?:0?\d|1[0-4]))(?::?(00|30|45))?)?$/i;
const UNAMBIGUOUS = ['yyyy M d', 'd MMM yyyy', 'd MMMM yyyy', 'MMM d yyyy', 'MMMM d yyyy'];

/** Abbreviations such as CST and IST are no zones, since each stands for several. */
export function zoneOf(name: string): Zone | undefined {
  const [offset, hours = '+0', minutes = '00'] = OFFSET.exec(name) ?? [];
  if (offset) return FixedOffsetZone.parseSpecifier(`UTC${hours}:${minutes}`);
  return name.includes('/') && IANAZone.create(name).isValid ? IANAZone.create(name) : undefined;
}

/** As ISO 8601 in UTC. */
export function readTime(text: string, options: CellOptions): string {
  const parts = DATE_AND_TIME.exec(text.normalize('NFKC'))?.groups;
  if (!parts) throw new RangeError('must be a date with a time of day, such as 2027-01-31 20:00.');
  const { date = '', joint, clock = '', half, zone: end = '' } = parts;
  if (/^-\d\d?(:\d\d)?$/.test(end) && joint !== 'T' && clock.length <= 5)
    throw new RangeError('could be a range. Give its end as endsAt, or write an offset as UTC-05:00.');
  const zoneName = end || options.timezone;
  if (!zoneName) throw new RangeError('has no time zone. Add one, as in --timezone Europe/Berlin.');
  const zone = zoneOf(zoneName);
  if (!zone) throw new RangeError('must end with an offset such as +01:00, or a zone such as Europe/Berlin.');

  const words = date.replace(/(?<=\d)(st|nd|rd|th)\b/gi, '').replace(/[-/.,年月日\s]+/g, ' ');
  const clean = `${words.trim()} ${clock.replace(',', '.')}${half ? ` ${half}M` : ''}`;
  const weekday = /^(mon|tue|wed|thu|fri|sat|sun)(?<rest>\w*)/i.exec(clean)?.groups;
  const minutes = ['mm', 'mm:ss', 'mm:ss.u'][clock.split(/\D/).length - 2]!;
  const [before, after] = [
    weekday ? (weekday.rest ? 'EEEE ' : 'EEE ') : '',
    half ? `h:${minutes} a` : `H:${minutes}`,
  ];
  const local = readDate(options, (format) => {
    const time = DateTime.fromFormat(clean, `${before}${format} ${after}`, { zone: 'utc', locale: 'en-US' });
    return time.isValid && !(half && /^(0+|1[3-9]|2\d):/.test(clock)) ? time : undefined;
  });
  if (!local) throw new RangeError('is not a real date with a year of four digits, as in 2027-01-31 20:00.');
  const time = local.setZone(zone, { keepLocalTime: true });
  if (time.hour !== local.hour || time.minute !== local.minute || time.getPossibleOffsets().length > 1)
    throw new RangeError(`is skipped or comes twice in ${zone.name}, as the clocks change. Add its offset.`);
  return time.toJSDate().toISOString();
}

function readDate({ dateOrder, shown }: CellOptions, read: (format: string) => Found): Found {
  const plain = UNAMBIGUOUS.reduce((found: Found, format) => found ?? read(format), undefined);
  if (plain) return plain;
  const [dmy, mdy] = [read('d M yyyy'), read('M d yyyy')];
  if (dateOrder) return { dmy, mdy }[dateOrder];
  if (dmy && mdy && !dmy.equals(mdy))
    throw new RangeError('could have its day or its month first. Add --date-order dmy or --date-order mdy.');
  const order = dmy ? !mdy && 'day' : mdy && 'month';
  if (order && (shown.order ??= order) !== order)
    throw new RangeError(`has its ${order} first, and another date has its ${shown.order} first.`);
  return dmy ?? mdy;
}
