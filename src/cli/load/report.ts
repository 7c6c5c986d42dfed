import { commandLine, counted, figure, table } from '../wording.js';
import type { Reconciliation } from './check.js';
import type { CrowdReport, Opening } from './crowd.js';

/** What `--json` prints. */
export interface Report extends CrowdReport, Reconciliation {
  ok: boolean;
  urls: string[];
  /** The first of the products. */
  productId: string;
  products: number;
  stock: number;
  connections: number;
  requests: number;
  /** Purchases that were sent again to learn their outcome. */
  repeated: number;
  salesByInstance: Record<string, number>;
}

const EARLY_ENDINGS: Partial<Record<Report['endedBy'], string>> = {
  stalled: 'The run ended early: purchases were no longer being sold or refused.',
  interrupted: 'The run was interrupted.',
};

function listed(counts: Record<string, number>): string {
  const entries = Object.entries(counts).map(([name, count]) => `${name} ${figure(count)}`);
  return entries.join('   ') || 'none';
}

export function describeReport(report: Report): string {
  const { requests, stock, products, connections, seconds, repeated, opening } = report;
  const units = counted(stock, 'unit') + (products > 1 ? ` of ${counted(products, 'product')}` : '');
  const heading =
    `${counted(requests, opening ? 'buyer' : 'request')} for ${units} in ${seconds} s, ` +
    `over ${counted(connections, 'connection')} to ${report.urls.join(', ')}`;
  const figures = table([
    ...(opening ? openingRows(opening) : []),
    ['Orders/s', figure(report.ordersPerSecond)],
    ['Refusals/s', figure(report.refusalsPerSecond)],
    ['Latency, ms', listed(report.latencyMs)],
    ['Answers', listed(report.answers)],
    ['Sales by instance', listed(report.salesByInstance)],
  ]);
  const repeats = repeated > 0 && `Sent again to learn the outcome: ${counted(repeated, 'purchase')}.`;
  return [heading, figures, EARLY_ENDINGS[report.endedBy], repeats, verdict(report)]
    .filter(Boolean)
    .join('\n\n');
}

function openingRows(opening: Opening): [string, string][] {
  const { firstSaleMs, lastAnswerMs, earliest, earliestWon, retries } = opening;
  const after = (ms: number | null): string => (ms === null ? 'none' : `${figure(ms)} ms after the start`);
  return [
    ['First sale', after(firstSaleMs)],
    ['Last answer', after(lastAnswerMs)],
    ['Earliest buyers', `${figure(earliestWon)} of the first ${figure(earliest)} won`],
    ['Retries', figure(retries)],
  ];
}

function verdict({ ok, ordersAcknowledged, ordersStored, unitsGone, problems }: Report): string {
  const totals = [
    `${counted(ordersAcknowledged, 'order')} acknowledged`,
    `${counted(ordersStored, 'order')} stored`,
    `${counted(unitsGone, 'unit')} gone`,
  ];
  if (ok) return `PASS  ${totals.join(' = ')}`;
  return [
    `FAIL  ${totals.join(', ')}`,
    ...problems.map((problem) => `      ${problem}`),
    `Read the instances' logs, and check their store: ${commandLine('doctor')}`,
  ].join('\n');
}
