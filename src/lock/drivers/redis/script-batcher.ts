import { setImmediate } from 'node:timers';
import { Coalescer } from '../../../backends/coalescer.js';
import { inOneWrite, type RedisClient } from '../../../backends/redis/connection.js';
import { ScriptMerger, type ScriptCall } from '../../../backends/redis/script-merger.js';
import type { Script } from '../../../backends/redis/script.js';
import { ACQUIRE, RELEASE } from './scripts.js';

/** One claim's call of acquire.lua or release.lua. */
interface ClaimCall extends ScriptCall {
  script: Script<unknown>;
}

/**
 * Lets many locks share round trips. A lone call goes at once. While others are unanswered, calls wait for the end
 * of the event loop's turn, and then go together.
 */
export class ScriptBatcher {
  private readonly batches = new Coalescer<ClaimCall, unknown>(
    (calls) => this.sendAll(calls),
    Infinity,
    setImmediate,
  );
  readonly merger: ScriptMerger;
  private unanswered = 0;

  constructor(
    private readonly client: RedisClient,
    channels: string,
  ) {
    this.merger = new ScriptMerger(client, [channels]);
  }

  run<Reply>(script: Script<Reply>, keys: string[], args: ScriptCall['args']): Promise<Reply> {
    const call = { script, keys, args };
    const reply =
      this.unanswered++ === 0 ? this.merger.run(script, call) : (this.batches.add(call) as Promise<Reply>);
    reply.then(this.countAnswer, this.countAnswer);
    return reply;
  }

  private readonly countAnswer = (): void => void this.unanswered--;

  private sendAll(calls: ClaimCall[]): Promise<unknown>[] {
    const send = (script: Script<unknown>): Promise<unknown>[] =>
      this.merger.runAll(
        script,
        calls.filter((call) => call.script === script),
      );
    // Releases go first, because the next claim on the same key may be in this batch too.
    const [releases, attempts] = inOneWrite(this.client, () => [send(RELEASE), send(ACQUIRE)] as const);
    let [released, attempted] = [0, 0];
    return calls.map(({ script }) => (script === RELEASE ? releases[released++]! : attempts[attempted++]!));
  }
}
