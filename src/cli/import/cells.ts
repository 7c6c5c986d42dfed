// Turns the text of a cell into the value of its field, and holds that to the API's own rule for the field.
import { asId, ID_RULE, kindsOf } from '../../stock/input/fields.js';
import { CreateProductDto } from '../../stock/input/inputs.js';
import { kindOf, type Field, type Kind } from './columns.js';
import type { ImportOptions } from './command.js';
import { readCount, readPrice } from './numbers.js';
import { readTime } from './times.js';

export interface CellOptions extends ImportOptions {
  /** What other cells of the sheet show: the decimal mark of its prices, and the order of its dates. */
  shown: { mark?: 'point' | 'comma'; order?: string };
  times: Record<string, string>;
}
export type Value = string | number | boolean | string[];

const MAX_CELL_LENGTH = 1024;

const READERS: Record<Kind, (text: string, options: CellOptions) => Value> = {
  name: readName,
  // A spreadsheet turns true into TRUE.
  claim: (text) => (/^(true|false)$/i.test(text) ? readFlag(text) : readName(text)),
  whole: readCount,
  // A campaign repeats a few times on thousands of rows, and reading one is slow.
  time: (text, options) => (options.times[`at ${text}`] ??= readTime(text, options)),
  flag: readFlag,
  currency: (text) => text.normalize('NFKC').toUpperCase(),
  names: (text) => text.split(/\s*[,;]\s*/),
  metadata: (text) => text,
};

/** It throws a RangeError whose message follows the cell's text in a sentence. */
export function readCell(field: Field, text: string, options: CellOptions): Value {
  if (text.length > MAX_CELL_LENGTH) throw new RangeError(`is longer than ${MAX_CELL_LENGTH} characters.`);
  if (/^#(N\/A|NAME\?|[A-Z/0]+!|#+)$/.test(text))
    throw new RangeError("is a spreadsheet's error, and not a value.");
  const value = (field === 'price' ? readPrice : READERS[kindOf(field)])(text, options);
  const check = kindsOf(CreateProductDto)!.get(field);
  if (check && !check.isValid(check.read(value))) throw new RangeError(`${check.rule(value)}.`);
  return value;
}

function readName(text: string): string {
  if (/^\d([.,]\d+)?E\+\d+$/i.test(text))
    throw new RangeError('is a long number that a spreadsheet has rounded. Format the column as text.');
  if (text === '.' || text === '..') throw new RangeError('cannot be part of a URL.');
  if (asId(text) === undefined) throw new RangeError(`${ID_RULE}.`);
  return text;
}

function readFlag(text: string): boolean {
  if (/^(yes|y|true|t|on|x|1)$/i.test(text)) return true;
  if (/^(no|n|false|f|off|0)$/i.test(text)) return false;
  throw new RangeError('must be yes or no.');
}
