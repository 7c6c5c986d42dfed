// Finds the table in a CSV file, and gives its cells as text.
import { CsvError, parse, type Options } from 'csv-parse/sync';
import { figure } from '../wording.js';
import { fieldOf, readHeader, type Field } from './columns.js';
import { quoted, type Column, type Problems } from './problems.js';

const MAX_ROWS = 10_000;
/** A title and notes may stand above the header, down to this row. */
const LAST_HEADER_ROW = 50;
const DELIMITERS = [',', ';', '\t', '|'];

/** What people and programs write in a cell that has no value. */
const NO_VALUE = /^(n\/a|null|[-–—])$/i;

export interface Row {
  /** From 1, as a spreadsheet shows it. */
  number: number;
  /** Those that are not empty. */
  cells: Map<Field, string>;
}

export interface Sheet {
  columns: Map<Field, Column>;
  rows: Row[];
}

export function readSheet(bytes: Buffer, ignored: string[], problems: Problems): Sheet {
  const { delimiter, headerRow } = findHeader(bytes);
  let titles: string[] = [];
  let columns = new Map<Field, Column>();
  const rows: Row[] = [];

  const unreadable = eachRow(bytes, { delimiter, from: headerRow }, (texts, number) => {
    if (number === headerRow) {
      titles = texts;
      columns = readHeader(titles, number, ignored, problems);
      return problems.throwIfAny();
    }
    // Sheets that were pasted together repeat their header.
    if (texts.every((text) => text === '') || texts.join() === titles.join()) return;
    const stray = texts.findIndex((text, index) => text !== '' && !titles[index]);
    if (stray >= 0) {
      const advice = `Name the column or empty it, and put quotes around a value that contains ${JSON.stringify(delimiter)}.`;
      return problems.add(
        number,
        { index: stray, title: '' },
        `${quoted(texts[stray]!)} has no header. ${advice}`,
      );
    }
    const cells = [...columns].map(([field, { index }]) => [field, texts[index] ?? ''] as const);
    rows.push({ number, cells: new Map(cells.filter(([, text]) => text !== '' && !NO_VALUE.test(text))) });
    if (rows.length > MAX_ROWS)
      throw new Error(`The sheet has over ${figure(MAX_ROWS)} rows. Split it in two.`);
  });
  if (unreadable)
    problems.add(
      unreadable,
      undefined,
      'a quotation mark opens a cell here, and none closes it at the end of the cell.',
    );
  return { columns, rows };
}

/** The header is the first row that names an id and a stock, or else the row that names the most columns. */
function findHeader(bytes: Buffer): { delimiter: string; headerRow: number } {
  let best = { delimiter: ',', headerRow: 0, score: 0 };
  for (const delimiter of DELIMITERS) {
    eachRow(bytes, { delimiter, to: LAST_HEADER_ROW }, (texts, headerRow) => {
      const fields = new Set(texts.flatMap((text) => fieldOf(text) ?? []));
      const score = fields.has('id') && fields.has('stock') ? Infinity : fields.size;
      if (score > best.score) best = { delimiter, headerRow, score };
    });
  }
  if (best.score > 0) return best;
  throw new Error(
    `None of the first ${LAST_HEADER_ROW} rows is a header with the columns id and stock. ` +
      'The file must be saved as CSV in UTF-8, with commas, semicolons, tabs or bars between the cells.',
  );
}

/** Gives the number of the row at which the file stops being CSV, if there is one. */
function eachRow(
  bytes: Buffer,
  options: Options,
  visit: (texts: string[], number: number) => void,
): number | undefined {
  try {
    parse(bytes, {
      ...options,
      bom: true,
      record_delimiter: ['\r\n', '\n', '\r'],
      relax_column_count: true,
      relax_quotes: true,
      trim: true,
      on_record: (texts: string[], { records }) =>
        void visit(
          texts.map((text) => text.trim()),
          records,
        ),
    });
    return undefined;
  } catch (error) {
    if (error instanceof CsvError) return Number(error.records) + 1;
    throw error;
  }
}
