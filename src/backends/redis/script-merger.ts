import type { Redis } from 'ioredis';
import { inOneWrite, type RedisClient } from './connection.js';
import type { Script } from './script.js';

/** These keep a merged run, during which Redis serves nobody else, to a few milliseconds. */
const MAX_CALLS = 100;
const MAX_CHARACTERS = 100_000;
/** ElastiCache Serverless takes 3,999 arguments. The script's digest and the number of its keys are two of them. */
const MAX_ARGUMENTS = 3997;
/** Two shards would get this many different keys on one of them by chance once in 2^63 times. */
const SAMPLE_KEYS = 64;
const SAMPLE_AGAIN_MS = 60_000;
const WHICH_SERVER = "return string.match(redis.call('INFO', 'server'), 'run_id:(%w+)')";
/** Redis, or a proxy, gives these errors before it runs a script, and they may concern only some of its keys. */
const REFUSED_TOGETHER = /^NOPERM|CROSSSLOT|same slot/;

export interface ScriptCall {
  keys: string[];
  args: (string | number)[];
}

/**
 * Sends many calls of one script in one socket write and, if one server is known to have all keys, as one run of it.
 *
 * The script gets the calls' keys and arguments one after another. It answers a lone call with its reply, and
 * several with a list. A call whose place in the list is nil is sent again alone, and so gets its own reply or error.
 */
export class ScriptMerger {
  private refusedTogether = false;
  private sample: { stream: unknown; takenAt: number; oneServer: boolean } | undefined;

  /** `firstArgs` go before those of the calls. */
  constructor(
    private readonly client: RedisClient,
    private readonly firstArgs: string[] = [],
  ) {}

  /**
   * Whether any keys may share a command. A proxy that routes a script by its first key looks like a plain server, so
   * each new connection is tested with keys like `key`. Until they have all reached one server, the answer is no.
   */
  mayMerge(key: string): boolean {
    if (this.client.isCluster || this.refusedTogether || this.client.status !== 'ready') return false;
    const { stream } = this.client as Redis;
    if (this.sample?.stream !== stream) this.sample = { stream, takenAt: -Infinity, oneServer: false };
    const { sample } = this;
    if (performance.now() - sample.takenAt > SAMPLE_AGAIN_MS) {
      sample.takenAt = performance.now();
      void this.reachOneServer(key).then((oneServer) => (sample.oneServer = oneServer));
    }
    return sample.oneServer;
  }

  run<Reply>(script: Script<Reply>, { keys, args }: ScriptCall): Promise<Reply> {
    return script.run(this.client, keys, [...this.firstArgs, ...args]);
  }

  runAll<Reply>(script: Script<Reply>, calls: ScriptCall[]): Promise<Reply>[] {
    const send = (group: ScriptCall[]): Promise<Reply>[] =>
      group.length === 1 ? [this.run(script, group[0]!)] : this.runMerged(script, group);
    const groups = this.groupsOf(calls);
    return groups.length === 1 ? send(groups[0]!) : inOneWrite(this.client, () => groups.flatMap(send));
  }

  private async reachOneServer(key: string): Promise<boolean> {
    // The keys differ inside any hash tag too, and start alike so that the same permissions apply. None is touched.
    const ask = (_: unknown, n: number): Promise<unknown> =>
      this.client.eval(WHICH_SERVER, 1, key.replaceAll('}', `${n}}`) + n);
    const asked = inOneWrite(this.client, () => Array.from({ length: SAMPLE_KEYS }, ask));
    const servers = await Promise.all(asked).catch(() => [null]);
    return servers.every((server) => server && server === servers[0]);
  }

  private runMerged<Reply>(script: Script<Reply>, calls: ScriptCall[]): Promise<Reply>[] {
    const merged: ScriptCall = { keys: [], args: [] };
    for (const { keys, args } of calls) {
      merged.keys.push(...keys);
      merged.args.push(...args);
    }
    const replies = this.run(script as Script<(Reply | null)[]>, merged).catch((error: Error): null[] => {
      if (!REFUSED_TOGETHER.test(error.message)) throw error;
      this.refusedTogether = true;
      return [];
    });
    return calls.map((call, index) => replies.then((all) => all[index] ?? this.run(script, call)));
  }

  private groupsOf(calls: ScriptCall[]): ScriptCall[][] {
    if (calls.length < 2 || !this.mayMerge(calls[0]!.keys[0]!)) return calls.map((call) => [call]);
    const groups: ScriptCall[][] = [];
    let [characters, values] = [0, 0];
    for (const call of calls) {
      let size = 0;
      for (const arg of call.args) size += typeof arg === 'string' ? arg.length : 0;
      const count = call.keys.length + call.args.length;
      characters += size;
      values += count;
      const group = groups.at(-1);
      const fits = characters <= MAX_CHARACTERS && this.firstArgs.length + values <= MAX_ARGUMENTS;
      if (group && group.length < MAX_CALLS && fits) {
        group.push(call);
      } else {
        groups.push([call]);
        [characters, values] = [size, count];
      }
    }
    return groups;
  }
}
