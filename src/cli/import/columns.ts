import { quoted, type Column, type Problems } from './problems.js';

/** Each column, with the other titles that people give it. Case, spaces and punctuation do not count. */
const OTHER_TITLES = {
  id: 'productid product',
  variant: 'variantid size',
  stock: 'quantity qty units inventory',
  price: 'unitprice',
  currency: 'currencycode',
  perBuyerLimit: 'limit buyerlimit limitperbuyer maxperbuyer',
  holdSeconds: '',
  startsAt: 'start starts startat starttime startdate',
  endsAt: 'end ends endat endtime enddate',
  draw: 'raffle',
  waitingList: 'waitlist',
  requiresClaim: '',
  requiresValue: '',
  requiresUntil: '',
};

export type Field = keyof typeof OTHER_TITLES | `metadata.${string}`;

const FIELD_BY_TITLE = new Map(
  Object.entries(OTHER_TITLES).flatMap(([field, others]) =>
    `${field} ${others}`
      .trim()
      .split(' ')
      .map((title) => [title.toLowerCase(), field as Field] as const),
  ),
);

const simplified = (title: string): string =>
  title
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '');

export function fieldOf(title: string): Field | undefined {
  const key = /^\s*metadata\.(.*\S)\s*$/i.exec(title)?.[1];
  return key === undefined ? FIELD_BY_TITLE.get(simplified(title)) : `metadata.${key}`;
}

/** An unknown column is refused, since a misspelt limit would otherwise mean no limit. */
export function readHeader(
  titles: string[],
  row: number,
  ignored: string[],
  problems: Problems,
): Map<Field, Column> {
  const columns = new Map<Field, Column>();
  for (const [index, title] of titles.entries()) {
    if (title === '' || ignored.some((name) => simplified(name) === simplified(title))) continue;
    const field = fieldOf(title);
    const first = field && columns.get(field);
    const advice = `Rename it, or leave it out with --ignore ${quoted(title)}.`;
    if (!field) {
      const known = Object.keys(OTHER_TITLES).join(', ');
      problems.add(row, { index, title }, `this is none of ${known} and metadata.KEY. ${advice}`);
    } else if (first)
      problems.add(row, { index, title }, `${quoted(first.title)} already gives the ${field}. ${advice}`);
    else columns.set(field, { index, title });
  }
  for (const field of ['id', 'stock'] as const) {
    if (!columns.has(field)) problems.add(row, undefined, `the header has no ${field} column.`);
  }
  return columns;
}
