import { RedisServer, VOLATILE } from './redis-server.js';

/** Three independent Redis servers. */
export class RedlockNodes {
  private constructor(readonly nodes: [RedisServer, RedisServer, RedisServer]) {}

  static async start(args: string[] = []) {
    const start = () => RedisServer.start([...VOLATILE, ...args]);
    return new RedlockNodes(await Promise.all([start(), start(), start()]));
  }

  get url() {
    return `redlock://${this.nodes.map(({ port }) => `127.0.0.1:${port}`).join(',')}`;
  }

  async stop() {
    await Promise.all(this.nodes.map((node) => node.stop()));
  }
}
