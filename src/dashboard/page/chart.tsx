import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import UPlot from 'uplot';
import type { Traffic } from '../heartbeat-stats.js';
import { figure } from './wording.js';

const HEIGHT = 190;
const SHORTEST_SECONDS = 30;
const LINES = [
  { name: 'failures', label: 'Busy or failed', tone: '--bad' },
  { name: 'refusals', label: 'Refusals', tone: '--warn' },
  { name: 'orders', label: 'Orders', tone: '--good' },
] as const;

const colour = (name: string): string => getComputedStyle(document.body).getPropertyValue(name);
const timeOf = (second: number): string => new Date(second * 1000).toLocaleTimeString([], { hour12: false });
const compact = new Intl.NumberFormat(undefined, { notation: 'compact', maximumFractionDigits: 1 });
const orDash = (show: (value: number) => string) => (_: UPlot, value: number | null) =>
  value === null ? '–' : show(value);

function optionsFor(width: number): UPlot.Options {
  const axis = {
    stroke: colour('--muted'),
    grid: { stroke: colour('--line'), width: 1 },
    ticks: { size: 0 },
  };
  const lines = LINES.map(({ label, tone }) => ({ label, stroke: colour(tone), fill: `${colour(tone)}22` }));
  return {
    width,
    height: HEIGHT,
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (_, _min, max) => [0, Math.max(10, max * 1.1)] } },
    axes: [
      { ...axis, size: 28, space: 90, values: (_, seconds) => seconds.map(timeOf) },
      { ...axis, size: 44, values: (_, rates) => rates.map((rate) => compact.format(rate)) },
    ],
    series: [
      { label: 'All instances at', value: orDash(timeOf) },
      ...lines.map((line) => ({ ...line, width: 2, points: { show: false }, value: orDash(figure) })),
    ],
  };
}

export function Chart({ traffic }: { traffic: Traffic }): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const chart = useRef<UPlot>(undefined);
  useLayoutEffect(() => () => chart.current!.destroy(), []);
  useLayoutEffect(() => {
    const width = holder.current!.clientWidth;
    const plot = (chart.current ??= new UPlot(optionsFor(width), [[], [], [], []], holder.current!));
    if (plot.width !== width) plot.setSize({ width, height: HEIGHT });
    // A deployment that has just started gets a shorter axis.
    const reported = traffic.orders.findIndex((rate) => rate !== null);
    const from = Math.min(Math.max(0, reported), traffic.orders.length - SHORTEST_SECONDS);
    const seconds = traffic.orders.map((_, i) => traffic.firstSecond + i).slice(from);
    plot.setData([seconds, ...LINES.map(({ name }) => traffic[name].slice(from))]);
    if (plot.cursor.idx == null) plot.setLegend({ idx: seconds.length - 1 });
  }, [traffic]);
  return <div id="chart" ref={holder} />;
}
