import { inOneWrite, type RedisClient } from './connection.js';
import type { Script } from './script.js';

/** These keep a merged run, during which Redis serves nobody else, to a few milliseconds. */
const MAX_CALLS = 100;
const MAX_CHARACTERS = 100_000;
/** Redis, or a proxy, gives these errors before it runs a script, and they may concern only some of its keys. */
const REFUSED_TOGETHER = /^NOPERM|CROSSSLOT|same slot/;

export interface ScriptCall {
  keys: string[];
  args: (string | number)[];
}

/**
 * Sends many calls of one script in one socket write and, where the server allows it, as one run of the script.
 *
 * The script gets the calls' keys and arguments one after another. It answers a lone call with its reply, and
 * several with a list. A call whose place in the list is nil is sent again alone, and so gets its own reply or error.
 */
export class ScriptMerger {
  private mayMerge: boolean;

  /** `firstArgs` go before those of the calls. */
  constructor(
    private readonly client: RedisClient,
    private readonly firstArgs: string[] = [],
  ) {
    // A client with no ready check may be talking to a proxy that routes a whole script by its first key.
    this.mayMerge = !client.isCluster && client.options.enableReadyCheck !== false;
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

  private runMerged<Reply>(script: Script<Reply>, calls: ScriptCall[]): Promise<Reply>[] {
    const merged: ScriptCall = { keys: [], args: [] };
    for (const { keys, args } of calls) {
      merged.keys.push(...keys);
      merged.args.push(...args);
    }
    const replies = this.run(script as Script<(Reply | null)[]>, merged).catch((error: Error): null[] => {
      if (!REFUSED_TOGETHER.test(error.message)) throw error;
      this.mayMerge = false;
      return [];
    });
    return calls.map((call, index) => replies.then((all) => all[index] ?? this.run(script, call)));
  }

  private groupsOf(calls: ScriptCall[]): ScriptCall[][] {
    if (!this.mayMerge) return calls.map((call) => [call]);
    const groups: ScriptCall[][] = [];
    let characters = 0;
    for (const call of calls) {
      let size = 0;
      for (const arg of call.args) size += typeof arg === 'string' ? arg.length : 0;
      characters += size;
      const group = groups.at(-1);
      if (group && group.length < MAX_CALLS && characters <= MAX_CHARACTERS) {
        group.push(call);
      } else {
        groups.push([call]);
        characters = size;
      }
    }
    return groups;
  }
}
