// Turns the text of a cell into the value of its field, and holds that to the API's own rule for the field.
import { CreateProductDto } from '../../stock/input/inputs.js';
import { asId, ID_RULE, kindsOf } from '../../stock/input/fields.js';
import type { Field } from './columns.js';
import { readCount, readPrice, type DecimalMark } from './numbers.js';
import { CellError } from './problems.js';
import { readTime, type TimeOptions } from './times.js';

export interface CellOptions extends TimeOptions {
  decimalMark?: DecimalMark;
  /** The product's, for a price. */
  currency?: string;
}

export type Value = string | number | boolean;

const MAX_CELL_LENGTH = 1024;

export function readCell(field: Field, text: string, options: CellOptions): Value {
  if (text.length > MAX_CELL_LENGTH) throw new CellError(`is longer than ${MAX_CELL_LENGTH} characters.`);
  if (text.includes('\uFFFD')) throw new CellError('is not UTF-8. Save the sheet as "CSV UTF-8".');
  if (/^#(N\/A|NAME\?|[A-Z/0]+!|#+)$/.test(text))
    throw new CellError("is a spreadsheet's error, and not a value.");
  // A spreadsheet needs ="007" or '007 to keep the zeros.
  const value = valueOf(field, text.replace(/^="(.*)"$|^'(\d.*)$/, '$1$2'), options);
  const kind =
    typeof value === 'number' || field === 'currency' ? kindsOf(CreateProductDto)!.get(field) : undefined;
  if (kind && !kind.isValid(value)) throw new CellError(`${kind.rule(value)}.`);
  return value;
}

function valueOf(field: Field, text: string, options: CellOptions): Value {
  switch (field) {
    case 'id':
    case 'variant':
    case 'requiresClaim':
      return readName(text);
    case 'requiresValue':
      // A spreadsheet turns true into TRUE.
      return /^(true|false)$/i.test(text) ? readFlag(text) : readName(text);
    case 'stock':
    case 'perBuyerLimit':
    case 'holdSeconds':
      return readCount(text, options.decimalMark);
    case 'price':
      if (!options.currency) throw new CellError('needs a currency column, with a code such as EUR.');
      return readPrice(text, options.currency, options.decimalMark);
    case 'currency':
      return text.normalize('NFKC').toUpperCase();
    case 'startsAt':
    case 'endsAt':
    case 'requiresUntil':
      return readTime(text, options);
    case 'draw':
    case 'waitingList':
      return readFlag(text);
    default:
      return text;
  }
}

function readName(text: string): string {
  if (/^\d([.,]\d+)?E\+\d+$/i.test(text)) {
    throw new CellError(
      'is a long number that a spreadsheet has rounded. Format the column as text, and fill it again.',
    );
  }
  if (text === '.' || text === '..') throw new CellError('cannot be part of a URL.');
  if (asId(text) === undefined) throw new CellError(`${ID_RULE}.`);
  return text;
}

function readFlag(text: string): boolean {
  if (/^(yes|y|true|t|on|x|1)$/i.test(text)) return true;
  if (/^(no|n|false|f|off|0)$/i.test(text)) return false;
  throw new CellError('must be yes or no.');
}
