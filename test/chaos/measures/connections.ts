import { setTimeout as sleep } from 'node:timers/promises';
import autocannon from 'autocannon';
import type { Instance } from '../../support/instance.js';
import { progress, type Report } from '../report.js';
import type { Stage } from '../stage.js';
import { markdown } from '../table.js';
import { MAX_MEGABYTES, residentMegabytes } from './memory.js';

interface Options {
  connections: number;
  duration: number;
}

/** All connections open at once and buy without a pause. An answer must come within autocannon's ten seconds. */
async function flood(instances: Instance[], productId: string, { connections, duration }: Options) {
  await instances[0]!.shop('PUT', `/products/${productId}`, { stock: 1_000_000_000 });
  let unserved = connections;
  let result: autocannon.Result | undefined;
  const running = autocannon({
    url: instances.map(({ url }) => `${url}/seckill?productId=${productId}`) as never,
    method: 'POST',
    connections,
    duration,
    setupClient: (client) => void client.once('response', () => unserved--),
  }).then((finished) => (result = finished));

  let megabytes = 0;
  while (!result) {
    megabytes = Math.max(megabytes, ...(await residentMegabytes(instances)));
    await Promise.race([running, sleep(250)]);
  }
  const audit = await instances[0]!.shop('GET', `/products/${productId}/audit`);
  return { result, unserved, megabytes, audit: audit.body };
}

export async function measureConnections(stage: Stage, options: Options): Promise<Report> {
  const lines = [['connections', 'answers', 'not 201', 'unanswered', 'slowest answer', 'peak memory']];
  const problems: string[] = [];
  for (const count of [2, 1]) {
    const name = `${options.connections.toLocaleString('en')} on ${count === 1 ? 'one instance' : 'two instances'}`;
    progress(name);
    const instances = stage.instances.slice(0, count);
    const { result, unserved, megabytes, audit } = await flood(instances, `flood-${count}`, options);
    const counts = [result['2xx'] + result.non2xx, result.non2xx, result.errors];
    lines.push([
      name,
      ...counts.map((n) => n.toLocaleString('en')),
      `${result.latency.max} ms`,
      `${megabytes} MB`,
    ]);
    if (result.errors > 0) problems.push(`${name}: ${result.errors} requests got no answer.`);
    if (unserved > 0) problems.push(`${name}: ${unserved} connections were never answered.`);
    if (megabytes >= MAX_MEGABYTES) problems.push(`${name}: an instance took ${megabytes} MB.`);
    if (!audit.ok) problems.push(`${name}: the audit says ${JSON.stringify(audit)}`);
  }
  return { table: markdown(lines), problems };
}
