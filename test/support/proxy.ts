import { connect, createServer, type Socket } from 'node:net';
import { freePort } from './ports.js';

/** `cut` closes the connection, and `swallow` drops the bytes and leaves it open. A promise holds them back. */
export type Verdict = 'pass' | 'cut' | 'swallow' | Promise<unknown>;

/** One client's connection through the proxy. */
export interface Link {
  client: Socket;
  server: Socket;
}

export type Rule = (bytes: Buffer, link: Link) => Verdict;

const pass: Rule = () => 'pass';

/** A loopback TCP proxy whose rules decide the fate of each chunk. Order is kept in each direction. */
export class FaultProxy {
  onRequest = pass;
  onReply = pass;
  private readonly links = new Set<Link>();
  private readonly listener = createServer({ noDelay: true }, (client) => this.accept(client));

  private constructor(
    readonly port: number,
    private targetPort: number,
  ) {}

  static async start(targetPort: number) {
    const proxy = new FaultProxy(await freePort(), targetPort);
    await new Promise<void>((resolve) => proxy.listener.listen(proxy.port, '127.0.0.1', resolve));
    return proxy;
  }

  get redisUrl() {
    return `redis://127.0.0.1:${this.port}`;
  }

  get postgresUrl() {
    return `postgres://postgres@127.0.0.1:${this.port}/postgres`;
  }

  /** Cuts every connection, and sends new ones to another port. */
  moveTo(targetPort: number) {
    this.targetPort = targetPort;
    this.cutAll();
  }

  heal() {
    this.onRequest = this.onReply = pass;
  }

  cutAll() {
    this.links.forEach((link) => this.cut(link));
  }

  async stop() {
    this.cutAll();
    await new Promise((resolve) => this.listener.close(resolve));
  }

  private cut(link: Link) {
    link.client.destroy();
    link.server.destroy();
    this.links.delete(link);
  }

  private accept(client: Socket) {
    const link = { client, server: connect({ port: this.targetPort, host: '127.0.0.1', noDelay: true }) };
    this.links.add(link);
    this.relay(link, link.client, link.server, (bytes) => this.onRequest(bytes, link));
    this.relay(link, link.server, link.client, (bytes) => this.onReply(bytes, link));
  }

  private relay(link: Link, from: Socket, to: Socket, judge: (bytes: Buffer) => Verdict) {
    let line: Promise<unknown> = Promise.resolve();
    // A stream with a hole in it is no longer TCP, so nothing follows swallowed bytes.
    let holed = false;
    from.on('error', () => undefined);
    from.on('data', (bytes: Buffer) => {
      const verdict = holed ? 'swallow' : judge(bytes);
      if (verdict === 'cut') this.cut(link);
      else if (verdict === 'swallow') holed = true;
      else line = line.then(() => verdict).then(() => to.write(bytes));
    });
    // Bytes that were held back still arrive after their sender has gone.
    from.on('close', () => void line.then(() => to.end(() => this.cut(link))));
  }
}
