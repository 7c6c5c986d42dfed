import { setImmediate } from 'node:timers';
import { Coalescer } from '../../../async/coalescer.js';
import type { RedisClient } from '../../../redis/connection.js';
import { inOneWrite } from '../../../redis/one-write.js';
import type { Script } from '../../../redis/script.js';
import { RELEASE } from './scripts.js';

/** This keeps a script's run, during which Redis serves nobody else, to about a millisecond. */
const MAX_CLAIMS_PER_SCRIPT = 100;
/** Redis gives these errors before it runs a script, and they may concern only some of its keys. */
const REFUSED_TOGETHER = /^(CROSSSLOT|NOPERM)/;

/** One claim's part of a call to acquire.lua or release.lua. */
interface Part {
  script: Script<unknown>;
  keys: string[];
  args: (string | number)[];
}

/**
 * Lets many locks share round trips. A lone call goes at once. While others are unanswered, calls wait for the end
 * of the event loop's turn, and then go in one socket write and, where the server allows it, in one script call.
 */
export class ScriptBatcher {
  private readonly batches = new Coalescer<Part, unknown>(
    (parts) => this.sendAll(parts),
    Infinity,
    setImmediate,
  );
  private unanswered = 0;
  private mayMerge: boolean;

  constructor(
    private readonly client: RedisClient,
    private readonly channels: string,
  ) {
    // A client with no ready check may be talking to a proxy that routes a whole script by its first key.
    this.mayMerge = !client.isCluster && client.options.enableReadyCheck !== false;
  }

  run<Reply>(script: Script<Reply>, keys: string[], args: Part['args']): Promise<Reply> {
    const reply =
      this.unanswered++ === 0
        ? script.run(this.client, keys, [this.channels, ...args])
        : (this.batches.add({ script, keys, args }) as Promise<Reply>);
    reply.then(this.countAnswer, this.countAnswer);
    return reply;
  }

  private readonly countAnswer = (): void => void this.unanswered--;

  private sendAll(parts: Part[]): Promise<unknown>[] {
    const replies = new Map<Part, Promise<unknown>>();
    // Releases go first, because the next claim on the same key may be in this batch too.
    const releases = parts.filter(({ script }) => script === RELEASE);
    const attempts = parts.filter(({ script }) => script !== RELEASE);
    const size = this.mayMerge ? MAX_CLAIMS_PER_SCRIPT : 1;
    inOneWrite(this.client, () => {
      for (const ofOneScript of [releases, attempts]) {
        for (let start = 0; start < ofOneScript.length; start += size) {
          const merged = ofOneScript.slice(start, start + size);
          const results = this.send(merged);
          merged.forEach((part, index) =>
            replies.set(
              part,
              results.then(
                (all) => all[index],
                (error: Error) => this.resendAlone(part, merged, error),
              ),
            ),
          );
        }
      }
    });
    return parts.map((part) => replies.get(part)!);
  }

  private async send(parts: Part[]): Promise<unknown[]> {
    const keys: string[] = [];
    const args: Part['args'] = [this.channels];
    for (const part of parts) {
      keys.push(...part.keys);
      args.push(...part.args);
    }
    const reply = await parts[0]!.script.run(this.client, keys, args);
    return parts.length === 1 ? [reply] : (reply as unknown[]);
  }

  private async resendAlone(part: Part, merged: Part[], error: Error): Promise<unknown> {
    if (merged.length === 1 || !REFUSED_TOGETHER.test(error.message)) throw error;
    this.mayMerge = false;
    return (await this.send([part]))[0];
  }
}
