// The columns that a sheet may have. Each term of contract/terms.ts is one, under its own name.
import { TERMS, type TermName } from '../../contract/terms.js';

/** What a column gives. A part of a term follows a dot, as in `requires.claim` and `metadata.name`. */
export type Field = string;
export type Kind = Exclude<(typeof TERMS)[TermName]['kind'], 'requirement'> | 'name' | 'claim';

const KINDS: Record<Field, Kind> = { id: 'name', variant: 'name', sku: 'name', stock: 'whole' };
for (const [name, { kind }] of Object.entries(TERMS)) {
  if (kind !== 'requirement') KINDS[name] = kind;
  else
    Object.assign(KINDS, {
      [`${name}.claim`]: 'name',
      [`${name}.value`]: 'claim',
      [`${name}.until`]: 'time',
    });
}
KINDS.draw = KINDS.waitingList = 'flag';
const FIELDS = Object.keys(KINDS).filter((field) => field !== 'metadata');

const OTHER_TITLES: Record<Field, string> = {
  id: 'productid product',
  variant: 'variantid size',
  stock: 'quantity qty units inventory',
  price: 'unitprice',
  currency: 'currencycode',
  perBuyerLimit: 'limit buyerlimit limitperbuyer maxperbuyer',
  startsAt: 'start starts startat starttime startdate',
  endsAt: 'end ends endat endtime enddate',
  draw: 'raffle',
  waitingList: 'waitlist',
};

/** Case, spaces and punctuation do not count in a title. */
const simplified = (title: string): string =>
  title
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '') || title;
const FIELD_BY_TITLE = new Map<string, Field>();
for (const field of FIELDS) {
  const titles = [simplified(field), ...(OTHER_TITLES[field]?.split(' ') ?? [])];
  for (const title of titles) FIELD_BY_TITLE.set(title, field);
}

export const KNOWN_COLUMNS = `The names are ${FIELDS.join(', ')} and metadata.KEY.`;
export const termOf = (field: Field): string => field.split('.')[0]!;
export const kindOf = (field: Field): Kind => KINDS[field] ?? 'metadata';
export const isSameTitle = (a: string, b: string): boolean => simplified(a) === simplified(b);

export function fieldOf(title: string): Field | undefined {
  return /^metadata\../i.test(title) ? `metadata${title.slice(8)}` : FIELD_BY_TITLE.get(simplified(title));
}
