// Reads counts and prices as spreadsheets write them in any country, as text and never through a float.
import { currencyDigits, fromDecimal } from '../../contract/money.js';
import type { CellOptions } from './cells.js';

type DecimalMark = 'point' | 'comma';

/** Digits that are plain, or grouped in threes or in the Indian way, and then perhaps decimals. */
const SPELLINGS: Record<DecimalMark, RegExp> = {
  point: /^(\d*|[1-9]\d{0,2}(?:(?:,\d\d)*,\d{3}|(?:[,\s'’]\d{3})+))(?:\.(\d+))?$/,
  comma: /^(\d*|[1-9]\d{0,2}(?:[.\s'’]\d{3})+)(?:,(\d+))?$/,
};

/** The plain decimal that the text is under this mark, if the mark can read it. */
function decimalOf(text: string, mark: DecimalMark): string | undefined {
  const [, whole, fraction] = SPELLINGS[mark].exec(text) ?? [];
  return whole || fraction
    ? (whole!.replace(/\D/g, '') || '0') + (fraction ? `.${fraction}` : '')
    : undefined;
}

/** The only mark that can read all these prices, as 9.90 or 9,90 has one. */
export function markShownBy(prices: string[]): DecimalMark | undefined {
  const numbers = prices.map((price) => splitPrice(price).number);
  const marks = (['point', 'comma'] as const).filter((mark) =>
    numbers.every((text) => decimalOf(text, mark)),
  );
  return marks.length === 1 ? marks[0] : undefined;
}

function readDecimal(text: string, { decimalMark, shown: { mark } }: CellOptions): string | undefined {
  if (/\dE[+-]?\d/i.test(text)) throw new RangeError('is in scientific notation, which is rounded.');
  const [point, comma] = [decimalOf(text, 'point'), decimalOf(text, 'comma')];
  if (!point || !comma || point === comma) return point ?? comma;
  if (decimalMark) return decimalOf(text, decimalMark);
  // Beside 9.90, 15,000 has a thousands mark, but 15.000 is more likely another country's thousands than 15.
  if (mark && !decimalOf(text, mark)!.includes('.')) return decimalOf(text, mark);
  throw new RangeError(`could be ${point} or ${comma}. Add --decimal-mark point or --decimal-mark comma.`);
}

export function readCount(text: string, options: CellOptions): number {
  const decimal = readDecimal(text.normalize('NFKC').replace(/^\+/, ''), options) ?? '';
  if (!/^\d+(\.0+)?$/.test(decimal)) throw new RangeError('must be a whole number, with no sign or unit.');
  return Number(decimal);
}

/** In the currency's smallest unit. */
export function readPrice(text: string, options: CellOptions): number {
  const { currency } = options;
  if (!currency) throw new RangeError('needs a currency column or --currency, with a code such as EUR.');
  const { number, symbol } = splitPrice(text);
  const digits = currencyDigits(currency);
  // Where a currency has three decimals, no other price can show what 1,250 means.
  const marks = digits < 3 ? options : { ...options, shown: {} };
  const decimal = /[-−()]/.test(symbol) ? undefined : readDecimal(number, marks);
  if (decimal === undefined) throw new RangeError('must be an amount such as 99.90, or 0 if it is free.');
  if (symbol !== '' && !symbolsOf(currency).includes(symbol.toUpperCase()))
    throw new RangeError(`has a sign or a word that is not that of ${currency}, the product's currency.`);
  const amount = fromDecimal(decimal, currency);
  if (amount !== undefined) return amount;
  throw new RangeError(`has more than the ${digits} decimals of ${currency}, or is too large.`);
}

/** Takes off a currency's code or sign, from either end. */
function splitPrice(text: string): { number: string; symbol: string } {
  const plain = text.slice(0, 1024).normalize('NFKC').replace(/^\+/, '');
  const [, before, number = '', after] = /^([^\d.,]*)(.*[\d.,])?(.*)$/s.exec(plain)!;
  return { number, symbol: (before! + after!).trim() };
}

const symbolsByCurrency: Record<string, string[]> = {};

function symbolsOf(currency: string): string[] {
  const shownAs = (currencyDisplay: 'symbol' | 'narrowSymbol'): string => {
    const zero = (0).toLocaleString('en', { style: 'currency', currency, currencyDisplay });
    return splitPrice(zero).symbol.toUpperCase();
  };
  return (symbolsByCurrency[currency] ??= [currency, shownAs('symbol'), shownAs('narrowSymbol')]);
}
