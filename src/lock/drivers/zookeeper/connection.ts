import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, type SecureContext } from 'node:tls';
import type { Client, createClient, Exception } from 'node-zookeeper-client';
import { withTimeout } from '../../../backends/timeout.js';
import { attach, seenZxid } from './client-internals.js';

const CLOSE_WAIT_MS = 500;

export interface ConnectionSettings {
  createClient: typeof createClient;
  sessionTimeoutMs: number;
  digest: string | undefined;
  tls: SecureContext | undefined;
}

/** What it takes to carry a session on to another connection. */
export interface Resumption {
  sessionId: Buffer;
  sessionPassword: Buffer;
  zxid: Buffer;
}

export type Reply<Result> = (error: Error | Exception | null, result?: Result) => void;

export class SessionExpired extends Error {}

/** One socket to one server. Replies come in the order of their requests. It ends at the first sign of trouble. */
export class Connection {
  /** Resolves once the server has given or resumed a session. */
  readonly opened: Promise<void>;
  /** Resolves with the reason. */
  readonly ended: Promise<Error>;
  private readonly client: Client;
  private readonly socket: Socket;
  private readonly unanswered = new Set<(error: Error) => void>();
  private silence: NodeJS.Timeout | undefined;
  private heartbeat: NodeJS.Timeout | undefined;
  private failure: Error | undefined;

  constructor(address: { host: string; port: number }, settings: ConnectionSettings, resumed?: Resumption) {
    const { createClient, sessionTimeoutMs, digest, tls } = settings;
    const servername = isIP(address.host) ? undefined : address.host;
    this.client = createClient('unused', { sessionTimeout: sessionTimeoutMs, ...resumed });
    if (digest) this.client.addAuthInfo('digest', Buffer.from(digest));
    this.socket = tls ? connectTls({ ...address, servername, secureContext: tls }) : connect(address);
    this.socket.setNoDelay().on('error', (error: Error) => (this.failure ??= error));
    attach(this.client, this.socket, tls ? 'secureConnect' : 'connect', resumed?.zxid);

    this.ended = new Promise((resolve) => this.socket.once('close', () => resolve(this.end())));
    this.client.once('expired', () => this.socket.destroy(new SessionExpired('the session has expired')));
    this.client.once('authenticationFailed', () => this.socket.destroy(new Error('authentication failed')));
    this.opened = this.request<void>((client, reply) =>
      client.once('connected', () => {
        this.heartbeat = setInterval(() => this.checkServerAnswers(), this.sessionTimeoutMs / 3);
        reply(null);
      }),
    );
  }

  get sessionId(): string {
    return this.client.getSessionId().toString('hex');
  }

  /** As the server set it, once `opened`. */
  get sessionTimeoutMs(): number {
    return this.client.getSessionTimeout();
  }

  get resumption(): Resumption {
    const { client } = this;
    return {
      sessionId: client.getSessionId(),
      sessionPassword: client.getSessionPassword(),
      zxid: seenZxid(client),
    };
  }

  /** Sends at once. Resolves with undefined if the server answers with one of the `expected` errors. */
  request<Result>(
    send: (client: Client, reply: Reply<Result>) => unknown,
    ...expected: string[]
  ): Promise<Result | undefined> {
    return new Promise((resolve, reject) => {
      if (this.socket.destroyed) throw this.reason();
      send(this.client, (error, result) => {
        this.unanswered.delete(reject);
        this.restartSilenceTimer();
        if (!error) resolve(result);
        else if (expected.includes(error.name)) resolve(undefined);
        else reject(new Error(`ZooKeeper answered ${error.name}`));
      });
      if (this.unanswered.add(reject).size === 1) this.restartSilenceTimer();
    });
  }

  /** Ends the session, so that the server deletes its nodes now rather than at the timeout. */
  async close(): Promise<void> {
    if (this.heartbeat && !this.socket.destroyed) {
      this.client.close();
      await withTimeout(CLOSE_WAIT_MS, this.ended).catch(() => undefined);
    }
    this.socket.destroy();
  }

  /** The client's own pings keep the session alive, but never notice that nobody answers. */
  private checkServerAnswers(): void {
    this.request((client, reply) => client.exists('/', reply)).catch(() => undefined);
  }

  /** Drops a silent server while there is still time to resume the session on another one. */
  private restartSilenceTimer(): void {
    clearTimeout(this.silence);
    this.silence = undefined;
    if (this.unanswered.size === 0) return;
    const timeoutMs = Math.round(Math.min(Math.max(this.sessionTimeoutMs / 3, 1000), 3000));
    const giveUp = (): void => {
      if (this.silence === silence) this.socket.destroy(new Error(`no answer within ${timeoutMs} ms`));
    };
    // After a pause of this process, timers run before the replies that came meanwhile are read.
    const silence = (this.silence = setTimeout(() => setImmediate(giveUp), timeoutMs));
  }

  private end(): Error {
    clearTimeout(this.silence);
    clearInterval(this.heartbeat);
    for (const reject of this.unanswered) reject(this.reason());
    this.unanswered.clear();
    return this.reason();
  }

  private reason(): Error {
    return this.failure ?? new Error('the connection to ZooKeeper was closed');
  }
}
