import type UPlot from 'uplot';
import type { Traffic } from '../heartbeat-stats.js';
import { find } from './dom.js';
import { figure } from './wording.js';

declare const uPlot: typeof UPlot;

const SHORTEST_SECONDS = 30;
const LINES = [
  { name: 'failures', label: 'Busy or failed', tone: '--bad' },
  { name: 'refusals', label: 'Refusals', tone: '--warn' },
  { name: 'orders', label: 'Orders', tone: '--good' },
] as const;

const holder = find('#chart');
const colour = (name: string): string => getComputedStyle(holder).getPropertyValue(name);
const size = (): { width: number; height: number } => ({
  width: holder.clientWidth,
  height: Math.max(170, Math.round(innerHeight / 4.5)),
});
const timeOf = (second: number): string => new Date(second * 1000).toLocaleTimeString([], { hour12: false });
const compact = new Intl.NumberFormat(undefined, { notation: 'compact', maximumFractionDigits: 1 });
const axis = {
  stroke: colour('--muted'),
  grid: { stroke: colour('--line'), width: 1 },
  ticks: { show: false },
};

const chart = new uPlot(
  {
    ...size(),
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (_, _min, max) => [0, Math.max(10, max * 1.1)] } },
    axes: [
      { ...axis, size: 28, space: 90, values: (_, seconds) => seconds.map(timeOf) },
      { ...axis, size: 44, values: (_, rates) => rates.map((rate) => compact.format(rate)) },
    ],
    series: [
      {
        label: 'All instances at',
        value: (_, second: number | null) => (second === null ? '–' : timeOf(second)),
      },
      ...LINES.map(({ label, tone }) => ({
        label,
        stroke: colour(tone),
        fill: `${colour(tone)}22`,
        width: 2,
        points: { show: false },
        value: (_: UPlot, rate: number | null) => (rate === null ? '–' : figure(rate)),
      })),
    ],
  },
  [[], [], [], []],
  holder,
);
new ResizeObserver(() => holder.clientWidth > 0 && chart.setSize(size())).observe(holder);

export function showTraffic(traffic: Traffic): void {
  // A deployment that has just started gets a shorter axis.
  const reported = traffic.orders.findIndex((rate) => rate !== null);
  const from = Math.min(Math.max(0, reported), traffic.orders.length - SHORTEST_SECONDS);
  const seconds = traffic.orders.map((_, i) => traffic.firstSecond + i).slice(from);
  chart.setData([seconds, ...LINES.map(({ name }) => traffic[name].slice(from))]);
  if (chart.cursor.idx == null) chart.setLegend({ idx: seconds.length - 1 });
}
