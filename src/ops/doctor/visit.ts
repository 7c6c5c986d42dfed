import { loadRedisConfig } from '../../config/config.js';
import { describeCause } from '../../config/quiet-log.js';
import type { Environment } from '../../config/variables.js';
import { connectRedis, whenReady } from '../../redis/connection.js';
import { parseRedisUrl } from '../../redis/redis-url.js';
import { examine, type Examination } from './examine.js';

const CONNECT_MS = 5000;

/** Examines the environment's Redis once, on a connection of its own. */
export async function visit(environment: Environment): Promise<Examination[]> {
  const { REDIS_URL, REDIS_MIN_REPLICAS } = loadRedisConfig(environment);
  let cause = 'no answer';
  const client = connectRedis(parseRedisUrl(REDIS_URL), {
    onError: (error) => (cause = describeCause(error)),
  });
  try {
    if (await whenReady(client, CONNECT_MS)) return await examine(client, REDIS_MIN_REPLICAS);
    throw new Error(`Cannot reach Redis (${cause}). Make sure that it is running, and check REDIS_URL.`);
  } finally {
    client.disconnect();
  }
}
