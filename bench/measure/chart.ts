import { figure, median } from './figures.js';

export interface Bar {
  label: string;
  /** The bar shows their median, and a line their range. */
  values: number[];
  note: string;
  ours: boolean;
}

const [WIDTH, LEFT, SPAN, TOP, ROW] = [860, 290, 400, 48, 32];

/** Horizontal bars from zero, longest first. It has its own background, so it reads on a dark page too. */
export function barChart(title: string, bars: Bar[]): string {
  const most = Math.max(...bars.flatMap((bar) => bar.values));
  const x = (value: number): number => Math.round(LEFT + (value / most) * SPAN);
  const sorted = bars.toSorted((a, b) => median(b.values) - median(a.values));
  const rows = sorted.flatMap(({ label, values, note, ours }, i) => {
    const [y, low, high] = [TOP + i * ROW, x(Math.min(...values)), x(Math.max(...values))];
    const width = Math.max(1, x(median(values)) - LEFT);
    return [
      `<text x="${LEFT - 10}" y="${y + 15}" text-anchor="end">${label}</text>`,
      `<rect x="${LEFT}" y="${y}" width="${width}" height="20" fill="${ours ? '#e0234e' : '#9aa4b2'}"/>`,
      `<path d="M${low} ${y + 10}H${high}" stroke="#1f2328"/>`,
      `<text x="${high + 8}" y="${y + 15}">${figure(median(values))} <tspan fill="#59636e">· ${note}</tspan></text>`,
    ];
  });
  const height = TOP + bars.length * ROW + 6;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" role="img" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    `<title>${title}</title>`,
    `<rect width="${WIDTH}" height="${height}" fill="#fff"/>`,
    `<text x="16" y="26" font-size="15" font-weight="bold">${title}</text>`,
    ...rows,
    '</svg>\n',
  ].join('\n');
}
