import type { Finding } from './check/finding.js';
import { isSale, succeeded, type Entry } from './history.js';

/** A fault and the recovery from it. It lasts until the next begins. */
export interface Phase {
  fault: string;
  from: number;
}

export const CALM = 'no fault';

const emptyRow = (fault: string) => ({
  fault,
  times: 0,
  requests: 0,
  /** Purchases, confirms, cancels and restocks that got a 2xx. */
  acknowledged: 0,
  lost: 0,
  oversold: 0,
  duplicated: 0,
  other: 0,
  /** The longest that any one product went without a sale. */
  stallMs: 0,
});
export type Row = ReturnType<typeof emptyRow>;

const COUNTS = ['times', 'requests', 'acknowledged', 'lost', 'oversold', 'duplicated', 'other'] as const;

/** One row for each phase. */
export function tally(phases: Phase[], history: Iterable<Entry>, findings: Finding[]): Row[] {
  const rows = phases.map(({ fault }) => ({ ...emptyRow(fault), times: fault === CALM ? 0 : 1 }));
  const rowAt = (time: number) => rows[phases.findLastIndex(({ from }) => from <= time)]!;
  const lastSale = new Map<string, number>();
  for (const entry of history) {
    const { action, productId, answeredAt } = entry;
    if (action === 'event') continue;
    const row = rowAt(answeredAt);
    row.requests++;
    if (succeeded(entry) && action !== 'read' && action !== 'feed') row.acknowledged++;
    if (!isSale(entry)) continue;
    row.stallMs = Math.max(row.stallMs, answeredAt - (lastSale.get(productId) ?? answeredAt));
    lastSale.set(productId, answeredAt);
  }
  for (const { kind, count, at } of findings) rowAt(at)[kind] += count;
  return rows;
}

function sum(fault: string, rows: Row[]) {
  const total = emptyRow(fault);
  for (const row of rows) {
    for (const count of COUNTS) total[count] += row[count];
    total.stallMs = Math.max(total.stallMs, row.stallMs);
  }
  return total;
}

export const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

/** Rows of the same name added up, and a total. */
export function faultTable(rows: Row[]) {
  const named = (name: string) => rows.filter((row) => row.fault === name);
  const names = [...new Set(rows.map((row) => row.fault))].sort();
  return markdown([
    ['fault', ...COUNTS, 'longest stall'],
    ...[...names.map((name) => sum(name, named(name))), sum('total', rows)].map((row) => [
      row.fault,
      ...COUNTS.map((count) => row[count].toLocaleString('en')),
      seconds(row.stallMs),
    ]),
  ]);
}

/** The first line is the heading. All but the first column are set to the right. */
export function markdown(lines: string[][]) {
  const widths = lines[0]!.map((_, column) => Math.max(...lines.map((line) => line[column]!.length)));
  const rule = widths.map((width, column) => '-'.repeat(width - 1) + (column === 0 ? '-' : ':'));
  const pad = (cell: string, column: number) => cell[column === 0 ? 'padEnd' : 'padStart'](widths[column]!);
  return [lines[0]!, rule, ...lines.slice(1)].map((line) => `| ${line.map(pad).join(' | ')} |`).join('\n');
}
