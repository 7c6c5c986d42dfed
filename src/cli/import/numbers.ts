// Reads counts and prices as spreadsheets write them in any country, as text and never through a float.
import { currencyDigits, fromDecimal } from '../../contract/money.js';
import { CellError } from './problems.js';

export type DecimalMark = 'point' | 'comma';

/** Digits that are plain, or grouped in threes or in the Indian way, and then perhaps decimals. */
const SPELLINGS: Record<DecimalMark, RegExp> = {
  point: /^(\d*|[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3}|(?:[,\s'’]\d{3})+))(?:\.(\d+))?$/,
  comma: /^(\d*|[1-9]\d{0,2}(?:[.\s'’]\d{3})+)(?:,(\d+))?$/,
};

/** The plain decimal that the text is under each mark that can read it. */
function readingsOf(text: string): Map<DecimalMark, string> {
  const readings = new Map<DecimalMark, string>();
  for (const mark of ['point', 'comma'] as const) {
    const [, whole, fraction] = SPELLINGS[mark].exec(text) ?? [];
    if (whole || fraction)
      readings.set(mark, (whole!.replace(/\D/g, '') || '0') + (fraction ? `.${fraction}` : ''));
  }
  return readings;
}

/** The mark that a sheet's prices show, as 9.90 or 9,90 does. It is undefined if they show both, or neither. */
export function markShownBy(prices: string[]): DecimalMark | undefined {
  const shown = new Set<DecimalMark>();
  for (const price of prices) {
    const [mark, other] = readingsOf(splitPrice(price).number).keys();
    if (mark && !other) shown.add(mark);
  }
  return shown.size === 1 ? [...shown][0] : undefined;
}

function readDecimal(text: string, mark: DecimalMark | undefined): string | undefined {
  if (/\dE[+-]?\d/i.test(text)) {
    throw new CellError(
      'is in scientific notation, which a spreadsheet rounds. Format the column as a number.',
    );
  }
  const readings = readingsOf(text);
  const [first, other] = new Set(readings.values());
  if (other === undefined) return first;
  if (mark) return readings.get(mark);
  throw new CellError(
    `is ${first} with a decimal point, and ${other} with a decimal comma. Add --decimal-mark point or --decimal-mark comma.`,
  );
}

export function readCount(text: string, mark: DecimalMark | undefined): number {
  const whole = /^(\d+)(\.0+)?$/.exec(
    readDecimal(text.normalize('NFKC').replace(/^\+/, ''), mark) ?? '',
  )?.[1];
  if (whole === undefined) throw new CellError('must be a whole number, with no sign and no unit.');
  return Number(whole);
}

/** In the currency's smallest unit. */
export function readPrice(text: string, currency: string, mark: DecimalMark | undefined): number {
  const { number, symbol } = splitPrice(text);
  const decimal = /[-−()]/.test(symbol) ? undefined : readDecimal(number, mark);
  if (decimal === undefined) throw new CellError('must be an amount of 0 or more, such as 99.90 or 99,90.');
  if (symbol !== '' && !symbolsOf(currency).includes(symbol.toUpperCase())) {
    throw new CellError(`has a sign or a word that is not that of ${currency}, the product's currency.`);
  }
  const amount = fromDecimal(decimal, currency);
  if (amount !== undefined) return amount;
  const digits = currencyDigits(currency);
  const tooFine = /[1-9]/.test(decimal.split('.')[1]?.slice(digits) ?? '');
  throw new CellError(
    tooFine ? `has more than the ${digits} decimals of ${currency}.` : 'is too large to hold exactly.',
  );
}

/** Takes off a currency's code or sign, from either end. */
function splitPrice(text: string): { number: string; symbol: string } {
  const [, before, number, after] = /^([^\d.,]*)(.*?)([^\d.,]*)$/s.exec(
    text.normalize('NFKC').replace(/^\+/, ''),
  )!;
  return { number: number!, symbol: (before! + after!).trim() };
}

const symbolsByCurrency = new Map<string, string[]>();

function symbolsOf(currency: string): string[] {
  const shownAs = (currencyDisplay: 'code' | 'symbol' | 'narrowSymbol'): string =>
    new Intl.NumberFormat('en', { style: 'currency', currency, currencyDisplay })
      .formatToParts(0)
      .find(({ type }) => type === 'currency')!
      .value.toUpperCase();
  if (!symbolsByCurrency.has(currency)) {
    symbolsByCurrency.set(currency, [shownAs('code'), shownAs('symbol'), shownAs('narrowSymbol')]);
  }
  return symbolsByCurrency.get(currency)!;
}
