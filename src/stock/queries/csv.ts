// Writes CSV that a spreadsheet reads as it is: ids stay ids, amounts add up, and nobody's text becomes a formula.
import { stringify } from 'csv-stringify/sync';
import type { CsvInput } from '../../contract/inputs.js';
import { toDecimal } from '../../contract/money.js';

/** Text that a spreadsheet in some country takes for a number, a date or a truth value, and writes back changed. */
const CONVERTIBLE = [
  /^[\s(.,$€£¥]*\d[\d\s.,:/%()$€£¥-]*(e[+-]?\d+|[ap]m)?$/i,
  /^(\d{1,2}[ ./-]?)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[ ./-]?\d{0,4}$(?<=\d.*)/i,
  /^(true|false)$/i,
];
const SAFE_NUMBER = /^(0|[1-9]\d{0,10})$/;

/** A cell that is written as it is, because no user made its text. */
class Literal {
  constructor(readonly text: string) {}
}

export class CsvWriter {
  private isFirst = true;
  private readonly columns: string[];
  private readonly localTime: Intl.DateTimeFormat | undefined;

  constructor(
    columns: string[],
    private readonly options: CsvInput,
  ) {
    const { timezone: timeZone } = options;
    this.columns = timeZone ? [...columns, 'timezone'] : columns;
    // This gives `2027-01-01 20:00:00`, which a spreadsheet takes for a time. Swedish happens to be written so.
    if (timeZone)
      this.localTime = new Intl.DateTimeFormat('sv-SE', {
        timeZone,
        dateStyle: 'short',
        timeStyle: 'medium',
      });
  }

  time(iso: string | null | undefined): Literal | undefined {
    return iso ? new Literal(this.localTime?.format(new Date(iso)) ?? iso) : undefined;
  }

  money(amount: number | undefined, currency: string | undefined): Literal | undefined {
    if (amount === undefined || currency === undefined) return undefined;
    const text = (amount < 0 ? '-' : '') + toDecimal(Math.abs(amount), currency);
    return new Literal(this.options.decimalMark === 'comma' ? text.replace('.', ',') : text);
  }

  /** The first call gives the header too. */
  rows(rows: object[]): string {
    const { isFirst, options } = this;
    this.isFirst = false;
    return stringify(options.timezone ? rows.map((row) => ({ ...row, timezone: options.timezone })) : rows, {
      columns: this.columns,
      header: isFirst,
      // Without the byte order mark, Excel reads UTF-8 in the local code page.
      bom: isFirst,
      record_delimiter: 'windows',
      delimiter: options.decimalMark === 'comma' ? ';' : ',',
      // Where the list separator is a semicolon, Excel would start a new cell there.
      quoted_match: ';',
      cast: {
        string: asText,
        object: (cell) => (cell instanceof Literal ? cell.text : asText(JSON.stringify(cell))),
      },
    });
  }
}

/** An apostrophe tells a spreadsheet that the rest is text. */
function asText(text: string): string {
  const isFormula = /^[=+\-@\t\r＝＋－＠]/.test(text);
  return isFormula || (!SAFE_NUMBER.test(text) && CONVERTIBLE.some((form) => form.test(text)))
    ? `'${text}`
    : text;
}
