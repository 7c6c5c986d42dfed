import { join } from 'node:path';
import type { RedisServer } from '../../test/support/redis-server.js';
import { isSelected } from '../measure/rounds.js';
import type { Keep } from '../measure/teardown.js';
import type { SellerName } from '../peers/server.js';
import type { Contender } from './contender.js';
import { Peer } from './peer.js';
import { Service } from './service.js';

/** A contender that can be started anew for each run. `service` is set for builds of nest-seckill. */
export interface Entrant {
  name: string;
  start(keep: Keep, instances: number): Promise<Contender & { service?: Service }>;
}

let started = 0;

/** Who runs through the open-loop sections, as far as `--only` selects them. */
export function entrants(redis: RedisServer, against?: string): Entrant[] {
  const build = (name: string, main?: string): Entrant => ({
    name,
    async start(keep, instances) {
      const env = { KEY_PREFIX: `run${++started}:` };
      const service = await keep(Service.start(redis.url, instances, env, main));
      return { ...service.selling(name), service };
    },
  });
  const peer = (name: string, seller: SellerName): Entrant => ({
    name,
    start: (keep, instances) => keep(Peer.start(name, 'stock', seller, redis, instances)),
  });
  return [
    build('nest-seckill'),
    ...(against ? [build('The other build', join(against, 'main.js'))] : []),
    peer('Lua script, no lock', 'lua'),
    peer('redis-semaphore per request', 'semaphore'),
  ].filter(({ name }) => isSelected(name));
}
