// A product's terms in words, to show them and to compare a sheet's with those that are stored.
import type { CreateProductInput, ProductView } from '../../client/index.js';
import { toDecimal } from '../../contract/money.js';

/** Each term that is set, by its name. */
export type Terms = Map<string, string>;

export function termsOf(input: CreateProductInput): Terms {
  const { stock, variants, price, currency, draw, waitingList, requires, metadata } = input;
  const money = (amount?: number | null): string | undefined =>
    typeof amount === 'number' ? `${toDecimal(amount, currency!)} ${currency}` : undefined;
  const until = requires?.until ? ` until ${String(requires.until)}` : '';
  const terms: [string, unknown][] = [
    [variants ? 'cap' : 'stock', stock],
    // A variant is compared by what it costs, whether that price is its own or the product's.
    ['price', variants ? undefined : money(price)],
    ...(['perBuyerLimit', 'holdSeconds', 'startsAt', 'endsAt'] as const).map((name): [string, unknown] => [
      name,
      input[name],
    ]),
    ['entries', draw ? 'by draw' : waitingList ? 'by waiting list' : undefined],
    ['requires', requires && `${requires.claim} = ${requires.value}${until}`],
    ...Object.entries(metadata ?? {}).map(([key, value]): [string, unknown] => [
      `metadata ${JSON.stringify(key)}`,
      JSON.stringify(value),
    ]),
    ...(variants ?? []).map(({ id, stock, price: own }): [string, unknown] => {
      const cost = money(own ?? price);
      return [`variant ${JSON.stringify(id)}`, `stock ${stock}${cost ? ` at ${cost}` : ''}`];
    }),
  ];
  return new Map(
    terms.flatMap(([name, value]) =>
      value === undefined || value === null ? [] : [[name, `${value as string}`]],
    ),
  );
}

/** The terms of a product as it stands. Sales do not change them, since they count its `total`. */
export function currentTermsOf({ total, variants, capped, draw, waiting, ...terms }: ProductView): Terms {
  return termsOf({
    ...terms,
    stock: variants && !capped ? undefined : total,
    variants: variants?.map(({ id, total, price }) => ({ id, stock: total, price })),
    draw: draw !== undefined,
    waitingList: waiting !== undefined,
  });
}

/** The terms that a product was made with, from the `changes` of its first event. */
export function originalTermsOf({ capped, ...made }: CreateProductInput & { capped?: boolean }): Terms {
  return termsOf({ ...made, stock: made.variants && !capped ? undefined : made.stock });
}

/** One line for each term that is not the same. */
export function differences(sheet: Terms, stored: Terms): string[] {
  return [...new Set([...sheet.keys(), ...stored.keys()])]
    .filter((name) => sheet.get(name) !== stored.get(name))
    .map(
      (name) => `${name}: ${sheet.get(name) ?? 'none'} in the sheet, ${stored.get(name) ?? 'none'} stored`,
    );
}
