import { connect, isIP, type Socket } from 'node:net';
import { connect as connectTls, TLSSocket } from 'node:tls';
import { HTTPParser } from 'http-parser-js';

export interface Reply {
  status: number;
  /** Names and values, alternately. */
  headers: string[];
  body: string;
}

/** `no_connection` means that the request was never sent. */
export type Failure = 'no_connection' | 'no_answer';

/** Where a connection comes from, if the kernel is not to choose. */
export interface Source {
  localAddress: string;
  localPort: number;
}

export function headerOf({ headers }: Reply, name: string): string | undefined {
  for (let i = 0; i < headers.length; i += 2) if (headers[i]!.toLowerCase() === name) return headers[i + 1];
}

/** The bytes of a request with an ASCII body. `path` goes after that of `base`. */
export function httpRequest(base: URL, method: string, path: string, headers = {}, body = ''): string {
  const all = { Host: base.host, ...headers, ...(body && { 'Content-Length': body.length }) };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
  return `${method} ${base.pathname.replace(/\/$/, '')}${path} HTTP/1.1\r\n${lines.join('')}\r\n${body}`;
}

/** Every socket reads into this buffer, and is parsed before the next one reads. */
const buffer = Buffer.allocUnsafe(16 * 1024);

/**
 * An HTTP/1.1 connection with one request under way at a time. A request through `node:http` costs
 * about as much as the service spends on answering it, which would make the crowd the bottleneck.
 */
export class Connection {
  /** Why it could not connect. */
  error?: NodeJS.ErrnoException;
  private socket?: Socket;
  private onResult?: (result: Reply | Failure) => void;

  constructor(
    readonly url: URL,
    private readonly nextSource?: () => Source,
  ) {}

  /** Connects first, if it is not open. */
  send(request: string): Promise<Reply | Failure> {
    (this.socket ??= this.open()).write(request);
    return new Promise((resolve) => (this.onResult = resolve));
  }

  close(): void {
    // An orderly close would keep the port for a minute, and the next crowd would run out of ports.
    if (this.socket instanceof TLSSocket || this.socket?.pending) this.socket.destroy();
    else this.socket?.resetAndDestroy();
  }

  private open(): Socket {
    const parser = this.createParser();
    const callback = (length: number): boolean => {
      if (parser.execute(buffer, 0, length) instanceof Error) socket.destroy();
      return true;
    };
    const isTls = this.url.protocol === 'https:';
    const host = this.url.hostname.replace(/^\[|\]$/g, '');
    const port = Number(this.url.port || (isTls ? 443 : 80));
    const options = { host, port, onread: { buffer, callback }, ...this.nextSource?.() };
    const socket = isTls
      ? connectTls({ ...options, servername: isIP(host) ? undefined : host })
      : connect(options);

    let failure: Failure = 'no_connection';
    socket.once(isTls ? 'secureConnect' : 'connect', () => (failure = 'no_answer'));
    socket.on('error', (error: Error) => (this.error = error));
    return socket.on('close', () => {
      if (this.socket !== socket) return;
      this.socket = undefined;
      parser.finish();
      this.onResult?.(failure);
    });
  }

  private createParser(): InstanceType<typeof HTTPParser> {
    const parser = new HTTPParser(HTTPParser.RESPONSE);
    let reply: Reply;
    let keepAlive = true;
    parser[HTTPParser.kOnHeadersComplete] = ({ statusCode, headers, shouldKeepAlive }) => {
      reply = { status: statusCode, headers, body: '' };
      keepAlive = shouldKeepAlive;
    };
    parser[HTTPParser.kOnBody] = (chunk, start, length) => {
      reply.body += chunk.toString('latin1', start, start + length);
    };
    parser[HTTPParser.kOnMessageComplete] = () => {
      this.onResult?.(reply);
      if (keepAlive) return;
      this.close();
      this.socket = undefined;
    };
    return parser;
  }
}
