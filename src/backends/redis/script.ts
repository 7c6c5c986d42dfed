import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import type { RedisClient } from './connection.js';

/** A Lua file, run by its digest and sent whole to a server that does not have it. */
export class Script<Reply> {
  readonly source: string;
  private readonly digest: string;

  /** Takes the file, or its text. */
  constructor(lua: URL | string) {
    this.source = typeof lua === 'string' ? lua : readFileSync(lua, 'utf8');
    this.digest = createHash('sha1').update(this.source).digest('hex');
  }

  async run(client: RedisClient, keys: string[], args: (string | number)[] = []): Promise<Reply> {
    const values = keys.concat(args as string[]);
    try {
      return (await client.evalsha(this.digest, keys.length, values as never)) as Reply;
    } catch (error) {
      if (!(error instanceof Error && error.message.startsWith('NOSCRIPT'))) throw error;
      return (await client.eval(this.source, keys.length, values as never)) as Reply;
    }
  }
}
