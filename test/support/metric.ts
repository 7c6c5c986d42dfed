import type { Instance } from './instance.js';
import { scrape } from './metrics.js';

/** A sample summed over the instances. */
export async function metric(name: string, ...instances: Instance[]) {
  const scrapes = await Promise.all(instances.map(scrape));
  const sum = scrapes.reduce((total, samples) => total + samples[name]!, 0);
  if (Number.isNaN(sum)) throw new Error(`There is no metric ${name}`);
  return sum;
}
