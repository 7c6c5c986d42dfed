import type { Instance } from './instance.js';

/** An instance's samples, by name and labels as they are written: `seckill_stock_units{product="a",state="sold"}`. */
export async function scrape(instance: Instance) {
  const { status, body } = await instance.shop('GET', '/metrics');
  if (status !== 200) throw new Error(`/metrics answered ${JSON.stringify(body)}`);
  const samples = (body as string).matchAll(/^([^#\n].*) (\S+)$/gm);
  return Object.fromEntries(Array.from(samples, ([, name, value]) => [name!, Number(value)]));
}
