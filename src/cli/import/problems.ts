import { counted, figure } from '../wording.js';

const MAX_LISTED = 50;

/** Why a cell cannot be read. The message follows the cell's text in a sentence. */
export class CellError extends Error {}

export interface Column {
  /** From 0. */
  index: number;
  /** As the sheet spells it. */
  title: string;
}

/** Collects all that is wrong with a sheet, so that one run shows it. */
export class Problems {
  private readonly found: { row: number; text: string }[] = [];

  /** `row` counts from 1, as a spreadsheet shows it. */
  add(row: number, column: Column | undefined, cause: string): void {
    const where = column
      ? `, column ${letterOf(column.index)}${column.title && ` (${printable(column.title)})`}`
      : '';
    this.found.push({ row, text: `Row ${row}${where}: ${cause}` });
  }

  throwIfAny(): void {
    const { length } = this.found;
    if (length === 0) return;
    const listed = this.found.sort((a, b) => a.row - b.row).slice(0, MAX_LISTED);
    const more = length > MAX_LISTED ? [`and ${figure(length - MAX_LISTED)} more`] : [];
    const end = `The sheet has ${counted(length, 'problem')}. Nothing was changed.`;
    throw new Error([...listed.map(({ text }) => text), ...more, end].join('\n'));
  }
}

/** A cell's text for a terminal: short, and with no control characters. */
export const printable = (text: string): string => text.slice(0, 140).replace(/\p{C}/gu, '\uFFFD');

export const quoted = (text: string): string => `"${printable(text)}"`;

function letterOf(index: number): string {
  return (index >= 26 ? letterOf(Math.floor(index / 26) - 1) : '') + String.fromCharCode(65 + (index % 26));
}
