import type { Instance } from '../support/instance.js';

/** The sum of a metric over its labels and over the instances. Fails if it is not served. */
export async function metric(name: string, ...instances: Instance[]) {
  const pages = await Promise.all(instances.map((instance) => instance.shop('GET', '/metrics')));
  const samples = pages.flatMap(({ body }) => [
    ...`${body}`.matchAll(new RegExp(`^${name}(?:{.*})? (\\S+)$`, 'gm')),
  ]);
  if (samples.length === 0) throw new Error(`There is no metric ${name}`);
  return samples.reduce((sum, sample) => sum + Number(sample[1]), 0);
}
