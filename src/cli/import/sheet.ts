// Finds the table in a CSV file, gives its cells as text, and collects what is wrong with them.
import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { CsvError, parse, type Options } from 'csv-parse/sync';
import { decode, labelToName } from 'whatwg-encoding';
import { counted } from '../wording.js';
import { fieldOf, isSameTitle, KNOWN_COLUMNS, type Field } from './columns.js';
import type { ImportOptions } from './command.js';

const MAX = { fileBytes: 16 * 2 ** 20, rowBytes: 2 ** 20, rows: 10_000, columns: 500, listedProblems: 50 };
/** A title and notes may stand above the header, within these rows and characters. */
const HEAD = { rows: 50, length: 100_000 };
const UNDECODED = /[\uFFFD\0]/;
const ENCODING_CURE = 'Save it as "CSV UTF-8", or name its encoding, as in --encoding windows-1252.';
const NO_HEADER = `No row is a header with the columns id and stock, and all that --column names.
Name them with --column "id=TITLE" --column "stock=TITLE", and likewise variant, sku and price.
Add --ignore-unknown for the other columns, and --currency if none has the currency.`;

/** `number` counts from 1, as a spreadsheet does. `cells` has those that are not empty. */
export type Row = { number: number; cells: Partial<Record<Field, string>> };
type Column = { field: Field; index: number };

export async function readSheet(file: string, options: ImportOptions): Promise<Sheet> {
  const encoding = labelToName(options.encoding ?? 'utf-8');
  if (!encoding) throw new Error('--encoding must name one, such as windows-1252, gbk or shift_jis.');
  const bytes = await buffer(createReadStream(file, { end: MAX.fileBytes }));
  // This is how .xlsx, .ods and .numbers files begin, and how .xls files do.
  if (['504b0304', 'd0cf11e0'].includes(bytes.toString('hex', 0, 4)))
    throw new Error(`${file} is a workbook or a zip file. Save its sheet as "CSV UTF-8".`);
  if (bytes.length > MAX.fileBytes) throw new Error(`${file} is over 16 MB. Split it in two.`);
  if (bytes.length === 0) throw new Error(`${file} is empty.`);
  return new Sheet(decode(bytes, encoding).trimEnd(), options);
}

export class Sheet {
  readonly rows: Row[] = [];
  readonly fields: Field[];
  private readonly problems: { row: number; text: string }[] = [];
  private header = { delimiter: ',', number: 1, titles: [] as string[], columns: [] as Column[] };

  constructor(text: string, { currency, publicMetadata, ...options }: ImportOptions) {
    this.findHeader(text.slice(0, HEAD.length), options);
    this.checkHeader(options);
    const { delimiter, number: first, titles, columns } = this.header;
    const error = eachRow(text, { delimiter, from: first + 1 }, (texts, number) => {
      if (number - first > MAX.rows) throw new Error('The sheet has over 10,000 rows, with the empty ones.');
      // Sheets that were pasted together repeat their header.
      if (texts.some(Boolean) && texts.join() !== titles.join()) this.readRow(texts, number);
    });
    if (error)
      this.add(Number(error.records) + 1, 'a quotation mark is not closed, or the row is over 1 MB.');
    // These two flags fill the empty cells of their columns.
    const filled = Object.entries({ currency, publicMetadata }).filter(([, value]) => value);
    for (const [field, value] of filled) for (const { cells } of this.rows) cells[field] ??= value;
    this.fields = [...new Set([...columns.map(({ field }) => field), ...filled.map(([field]) => field)])];
  }

  /** `cause` follows the cell's text in a sentence. */
  refuse({ number, cells }: Row, field: Field, cause: string): void {
    const index = this.header.columns.find((column) => column.field === field)?.index;
    this.add(number, `${cells[field] ? quoted(cells[field]) : field} ${cause}`, index);
  }

  throwProblems(): void {
    if (this.problems.length === 0) return;
    const listed = this.problems.sort((a, b) => a.row - b.row).slice(0, MAX.listedProblems);
    const end = `The sheet has ${counted(this.problems.length, 'problem')}. Nothing was changed.`;
    throw new Error([...listed.map(({ text }) => text), end].join('\n'));
  }

  private add(row: number, cause: string, index = -1): void {
    const title = this.header.titles[index] ? ` (${printable(this.header.titles[index])})` : '';
    const column = index < 0 ? '' : `, column ${letterOf(index)}${title}`;
    this.problems.push({ row, text: `Row ${row}${column}: ${cause}` });
  }

  /** It is the first row that names an id and a stock. Without one, the row with the most words is shown. */
  private findHeader(head: string, { column = [], ignore = [], update }: ImportOptions): void {
    let best = 0;
    for (const delimiter of [',', ';', '\t', '|']) {
      eachRow(head, { delimiter, to: HEAD.rows }, (titles, number) => {
        const named = column.map(({ field, title }) => ({
          field,
          index: titles.findIndex((text) => isSameTitle(text, title)),
        }));
        const others = titles.flatMap((title, index) => {
          const field = fieldOf(title);
          const isTaken = named.some((one) => one.field === field || one.index === index);
          return field && !isTaken && !ignore.some((one) => isSameTitle(one, title)) ? { field, index } : [];
        });
        const columns = [...named, ...others];
        const has = (name: Field): boolean => columns.some(({ field }) => field === name);
        const isHeader = (has('id') || has('sku')) && (has('stock') || (update && columns.length > 1));
        const words = titles.filter((title) => /\p{L}/u.test(title)).length;
        const score = isHeader && named.every(({ index }) => index >= 0) ? Infinity : words;
        if (score > best) [best, this.header] = [score, { delimiter, number, titles, columns }];
      });
    }
    const { number, titles } = this.header;
    if (UNDECODED.test(titles.join())) throw new Error(`The header did not decode. ${ENCODING_CURE}`);
    if (best < Infinity) throw new Error(`${NO_HEADER}\nRow ${number} has ${titles.map(quoted).join(', ')}.`);
  }

  private checkHeader({ column = [], ignore = [], ignoreUnknown }: ImportOptions): void {
    const { number, titles, columns } = this.header;
    for (const [at, { field, index }] of columns.entries()) {
      const mayRepeat = at < column.length && (field === 'id' || field === 'variant');
      if (!mayRepeat && columns.slice(0, at).some((earlier) => earlier.field === field))
        this.add(number, `another column already gives the ${field}. Choose one with --column.`, index);
    }
    // An unknown column is refused, since a misspelt limit would otherwise mean no limit.
    const known = [...ignore, ...column.map(({ title }) => title)];
    const unknown = titles.filter(
      (title) => title && !fieldOf(title) && !known.some((one) => isSameTitle(one, title)),
    );
    const list = unknown.map(quoted).join(', ');
    const cure = `Use --column NAME=TITLE, --ignore ${quoted(unknown[0] ?? '')} or --ignore-unknown.`;
    if (list && ignoreUnknown) console.log(`Left out the columns ${list}.`);
    else if (list)
      this.add(number, `unknown: ${list}. ${cure} ${KNOWN_COLUMNS}`, titles.indexOf(unknown[0]!));
    this.throwProblems();
  }

  private readRow(texts: string[], number: number): void {
    const { titles, columns, delimiter } = this.header;
    // A row that is wider than the header has shifted, also if its last cell is empty.
    const stray = texts.findIndex((text, index) => index >= titles.length || (text && !titles[index]));
    const cure = `Name the column, or put quotes around a value that contains ${JSON.stringify(delimiter)}.`;
    if (stray >= 0) return this.add(number, `this cell has no header. ${cure}`, stray);
    const cells: Row['cells'] = {};
    for (const { field, index } of columns) {
      // A spreadsheet needs ="007" or '007 to keep the zeros.
      const text = (texts[index] ?? '').replace(/^="(.*)"$|^'(\d.*)$/, '$1$2');
      if (UNDECODED.test(text)) return this.add(number, `it did not decode. ${ENCODING_CURE}`, index);
      // An accounting format shows 0 as a dash, so a dash is no empty price or stock.
      if (/^(|n\/a|null)$/i.test(text) || (/^[-–—]$/.test(text) && !/^(price|stock)$/.test(field))) continue;
      cells[field] = field === 'variant' && cells[field] ? `${cells[field]}-${text}` : (cells[field] ?? text);
    }
    if (!columns.some(({ field }) => field === 'id')) cells.id = cells.sku;
    this.rows.push({ number, cells });
  }
}

/** Gives the error at which the text stops being CSV, if there is one. */
function eachRow(
  text: string,
  options: Options,
  visit: (texts: string[], row: number) => void,
): CsvError | void {
  const on_record: Options['on_record'] = (texts, { records }) =>
    void visit(
      texts.map((one) => one.trim()),
      records,
    );
  const lenient = { relax_column_count: true, relax_quotes: true, trim: true };
  // Delimiters past the last column become text, so that they count towards the row's size.
  const limits = { ignore_last_delimiters: MAX.columns, max_record_size: MAX.rowBytes };
  try {
    parse(text, { ...options, ...lenient, ...limits, record_delimiter: ['\r\n', '\n', '\r'], on_record });
  } catch (error) {
    if (error instanceof CsvError) return error;
    throw error;
  }
}

/** A cell's text for a terminal: short, and with no control characters. */
const printable = (text: string): string => text.slice(0, 140).replace(/\p{C}/gu, '\uFFFD');
const quoted = (text: string): string => `"${printable(text)}"`;
const letterOf = (index: number): string =>
  (index >= 26 ? letterOf(Math.floor(index / 26) - 1) : '') + String.fromCharCode(65 + (index % 26));
