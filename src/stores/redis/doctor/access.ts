import { Cluster, type Redis } from 'ioredis';
import { Script } from '../../../backends/redis/script.js';
import { slotOf, SLOTS } from '../../../backends/redis/cluster.js';
import type { Diagnosis } from '../../../stock/store/services.js';
import { settingNames } from '../../watch.js';
import type { StoreConnection } from '../connection.js';
import type { Master } from './server-info.js';

const REFUSED_COMMANDS = new Script<number[]>(new URL('../lua/refused-commands.lua', import.meta.url));
const ACCEPTS_WRITES = new Script(new URL('../lua/accepts-writes.lua', import.meta.url));

/** Every command that touches data. Each has valid arguments, because Redis looks for the keys among them. */
const COMMANDS = [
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
  'HEXISTS key field',
  'XREVRANGE key + -',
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

/** Finds out whether Redis would accept this user's commands and writes. It writes nothing. */
export class AccessProbe {
  /** By the master's address. */
  private readonly keys = new Map<string, string>();

  constructor(private readonly redis: StoreConnection) {}

  async examine(master: Master, isReplica: boolean, waits: boolean): Promise<Diagnosis | undefined> {
    const { namespace, options } = this.redis;
    const grant = 'Give its user the ACL in docs/deploying.md.';
    try {
      const refused = await this.refusedCommands(master);
      if (refused.length > 0) return denied(`Redis refuses this user ${refused.join(', ')}.`, grant);
      // A replica's refusal would make the client reconnect in the middle of the other checks.
      if (isReplica) return;
      if (waits && !(await acceptsWait(master.node!))) {
        const accept = `To accept a failover that loses orders, set ${settingNames(options).minReplicas} to 0.`;
        return denied('Redis refuses this user WAIT.', `Allow it, so that replicas can confirm. ${accept}`);
      }
      await this.tryWrites(master);
    } catch (error) {
      const message = (error as Error).message.replace(/\.$/, '');
      if (/^NOPERM|unknown command/.test(message))
        return denied(`Redis refuses a script on the keys ${namespace}* (${message}).`, grant);
      if (message.startsWith('MOVED '))
        return denied(
          'This Redis is a node of a Cluster.',
          `Start ${options.urlName} with redis+cluster://.`,
        );
      if (!/^(OOM|NOREPLICAS|MISCONF)\b/.test(message)) throw error;
      return {
        check: 'writes',
        status: 'refused',
        found: `Redis refuses writes: ${message}.`,
        risk: 'Every change is answered busy.',
        fix: 'Give it the memory, the replicas or the disk that it asks for.',
      };
    }
  }

  private async refusedCommands(master: Master): Promise<string[]> {
    const { client, namespace } = this.redis;
    const key = this.keyOn(master);
    const commands = COMMANDS.map((command) =>
      command.split(' ').map((word) => (word === 'key' ? key : word)),
    );
    const sharedKeys = ['format', 'replicas', 'products', 'index:{products}:turns'].map(
      (name) => namespace + name,
    );
    const asked = [...commands, ...sharedKeys.map((shared) => ['EXISTS', shared])];
    const places = await REFUSED_COMMANDS.run(
      client,
      [key],
      asked.map((words) => JSON.stringify(words)),
    );
    const refused = places.flatMap((place) => commands[place]?.[0] ?? []);
    return places.length > 0 && refused.length === 0 ? [`some of the keys ${namespace}*`] : refused;
  }

  private async tryWrites(master: Master): Promise<void> {
    const { client } = this.redis;
    // A Cluster's node that was given as redis:// has only some slots, so both ends of the range are tried.
    const keys =
      client instanceof Cluster
        ? [this.keyOn(master)]
        : [this.keyWhere((slot) => slot < SLOTS / 8), this.keyWhere((slot) => slot > SLOTS - SLOTS / 8)];
    await Promise.all(keys.map((key) => ACCEPTS_WRITES.run(client, [key])));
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

function denied(found: string, fix: string): Diagnosis {
  const risk = 'A change could be refused halfway, or never be confirmed.';
  return { check: 'access', status: 'refused', found, risk, fix };
}
