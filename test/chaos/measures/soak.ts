import { setTimeout as sleep } from 'node:timers/promises';
import type { CrowdOptions } from '../crowd.js';
import { progress, type Report } from '../report.js';
import { holdSale } from '../sale.js';
import type { Stage } from '../stage.js';
import { markdown } from '../table.js';
import { residentMegabytes } from './memory.js';

const PARTS = 5;
const SALES_PER_PART = 6;
/** The last fifth may exceed the second by this much. The first is the warm-up. */
const FLAT = 1.1;

const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1]!;

/** One sale after another, each on new products that are checked and then deleted. */
export async function measureSoak(
  stage: Stage,
  options: CrowdOptions & { duration: number },
): Promise<Report> {
  const { client } = await stage.masterOf('');
  const lines = [['until', 'requests', 'first instance', 'second instance', 'Redis']];
  const medians: number[][] = [];
  const began = performance.now();
  let problems: string[] = [];
  let requests = 0;

  for (let part = 0; part < PARTS; part++) {
    const samples: number[][] = [];
    for (let number = part * SALES_PER_PART + 1; number <= (part + 1) * SALES_PER_PART; number++) {
      const endsAt = began + (options.duration * 1000 * number) / (PARTS * SALES_PER_PART);
      const sale = await holdSale(stage, { ...options, suffix: `-${number}` }, async () => {
        do samples.push(await residentMegabytes(stage.instances));
        while (await sleep(500, performance.now() < endsAt));
      });
      for (const { id } of sale.products)
        await stage.instances[0].shop('DELETE', `/products/${id}?force=true`);
      requests += sale.history.requests;
      problems = problems.concat(sale.problems);
      progress(
        `sale ${number}: ${requests.toLocaleString('en')} requests, ${samples.at(-1)?.join(' and ')} MB`,
      );
    }
    medians.push(stage.instances.map((_, i) => median(samples.map((sample) => sample[i]!))));
    const redisBytes = Number(/used_memory:(\d+)/.exec(await client.info('memory'))![1]);
    const megabytes = [...medians[part]!, Math.round(redisBytes / 1e6)].map((size) => `${size} MB`);
    lines.push([
      `${Math.round((performance.now() - began) / 1000)} s`,
      requests.toLocaleString('en'),
      ...megabytes,
    ]);
  }

  if (medians.at(-1)!.some((last, i) => last > medians[1]![i]! * FLAT)) problems.unshift('Memory grew.');
  return { table: markdown(lines), problems };
}
