import { Cluster, type Redis } from 'ioredis';
import { withTimeout } from '../../backends/timeout.js';
import { Script } from '../../backends/redis/script.js';
import { slotOf, SLOTS } from '../../backends/redis/slot.js';
import type { StoreConnection } from './connection.js';
import { mastersOf, type Master } from './doctor/server-info.js';

const REFUSED_COMMANDS = new Script<number[]>(new URL('./lua/refused-commands.lua', import.meta.url));
const ACCEPTS_WRITES = new Script(new URL('./lua/accepts-writes.lua', import.meta.url));
const SHARD_MS = 1000;

/** Each has valid arguments, because Redis looks for the keys among them. */
const SALE_COMMANDS = [
  'EVAL script 0',
  'TIME',
  'GET key',
  'SET key 1',
  'DEL key',
  'EXISTS key',
  'HGETALL key',
  'HMGET key field',
  'HSET key field 1',
  'XADD key * field 1',
  'XRANGE key - +',
  'ZADD key 0 member',
  'ZRANGE key 0 0',
  'ZREM key member',
];
const REPLICA_COMMANDS = ['HEXISTS key field', 'XREVRANGE key + -'];
/** For lists, audits, deletion, webhooks, waiting lists, the rate limit and a lock that is contended. */
export const OTHER_COMMANDS = [
  ...REPLICA_COMMANDS,
  'EXPIRE key 1',
  'HDEL key field',
  'HGET key field',
  'HLEN key',
  'HSCAN key 0',
  'INCRBY key 1',
  'PEXPIRE key 1',
  'PTTL key',
  'UNLINK key',
  'ZCARD key',
  'ZLEXCOUNT key - +',
  'ZMSCORE key member',
  'ZRANGEBYLEX key - +',
  'ZRANK key member',
];

/** The server works, but this user cannot sell on it. */
export class AccessError extends Error {}

/** Finds out whether Redis would accept a purchase. It writes nothing. */
export class ReadinessProbe {
  /** By the master's address. */
  private readonly keys = new Map<string, string>();

  constructor(
    private readonly redis: StoreConnection,
    private readonly minReplicas: number,
  ) {}

  /** A Cluster with a shard that is down passes, because the other shards' products can be sold. */
  async check(): Promise<void> {
    await this.redis.ready(0);
    const masters = mastersOf(this.redis.client);
    const checks = masters.map((master) =>
      withTimeout(
        masters.length > 1 ? SHARD_MS : Infinity,
        this.checkAccess(master).then(() => this.checkWrites(master)),
      ),
    );
    const errors = (await Promise.allSettled(checks)).flatMap((check) =>
      check.status === 'rejected' ? (check.reason as Error) : [],
    );
    const refusal = errors.find((error) => error instanceof AccessError);
    if (refusal || errors.length === masters.length)
      throw refusal ?? errors[0] ?? new Error('No slot has a master');
  }

  /** Rejects with an AccessError that names what is refused of a sale's commands, and of `others`. */
  async checkAccess(master: Master, others: string[] = []): Promise<void> {
    const { client, namespace } = this.redis;
    const key = this.keyOn(master);
    const waits = this.minReplicas > 0;
    const commands = [...new Set([...SALE_COMMANDS, ...(waits ? REPLICA_COMMANDS : []), ...others])].map(
      (command) => command.split(' ').map((word) => (word === 'key' ? key : word)),
    );
    const sharedKeys = ['format', 'products', 'index:{products}:turns'].map((name) => namespace + name);
    const asked = [...commands, ...sharedKeys.map((shared) => ['EXISTS', shared])];
    const places = await REFUSED_COMMANDS.run(
      client,
      [key],
      asked.map((words) => JSON.stringify(words)),
    ).catch((error: Error) => {
      if (!/^NOPERM|unknown command/.test(error.message)) explainRedirect(error);
      throw new AccessError(`Redis refuses a script on the keys ${namespace}* (${error.message})`);
    });

    const refused = places.flatMap((place) => commands[place]?.[0] ?? []);
    if (places.length > 0 && refused.length === 0) refused.push(`some of the keys ${namespace}*`);
    if (waits && master.node && !(await acceptsWait(master.node))) refused.push('WAIT');
    if (refused.length > 0) throw new AccessError(`Redis refuses this user ${refused.join(', ')}`);
  }

  async checkWrites(master: Master): Promise<void> {
    const { client } = this.redis;
    // A Cluster's node that was given as redis:// has only some slots, so both ends of the range are tried.
    const keys =
      client instanceof Cluster
        ? [this.keyOn(master)]
        : [this.keyWhere((slot) => slot < SLOTS / 8), this.keyWhere((slot) => slot > SLOTS - SLOTS / 8)];
    await Promise.all(keys.map((key) => ACCEPTS_WRITES.run(client, [key]))).catch(explainRedirect);
  }

  private keyOn({ address }: Master): string {
    const { client } = this.redis;
    const isThere = (slot: number): boolean =>
      !(client instanceof Cluster) || client.slots[slot]?.[0] === address;
    const known = this.keys.get(address);
    const key = known && isThere(slotOf(known)) ? known : this.keyWhere(isThere);
    this.keys.set(address, key);
    return key;
  }

  /** The first 110,000 numbers or so reach every slot. */
  private keyWhere(fits: (slot: number) => boolean): string {
    let number = 0;
    while (number < 200_000 && !fits(slotOf(String(number)))) number++;
    return this.redis.keysOf(String(number)).scratch;
  }
}

/** Some managed services refuse WAIT whatever the ACL says, so it is really sent. For 0 replicas it does not block. */
async function acceptsWait(node: Redis): Promise<boolean> {
  try {
    await node.wait(0, 1);
    return true;
  } catch (error) {
    if ((error as Error).name !== 'ReplyError') throw error;
    return false;
  }
}

function explainRedirect(error: Error): never {
  if (!error.message.startsWith('MOVED ')) throw error;
  throw new AccessError('This server is a node of a Cluster, so its URL must start with redis+cluster://');
}
