import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  /** Sends the request to the instance, and gives its answer. */
  forward: () => Promise<Response>;
}

/** What the gateway does with one request. */
export type Step = (exchange: Exchange) => unknown;

export const pass: Step = async ({ response, forward }) => {
  const answer = await forward();
  response
    .writeHead(answer.status, Object.fromEntries(answer.headers))
    .end(Buffer.from(await answer.arrayBuffer()));
};

/** The instance does the work, and the caller never hears of it. */
export const loseReply: Step = ({ response, forward }) => forward().then(() => response.destroy());

export const neverReply: Step = ({ forward }) => forward();

/** Answers as an instance would, without passing the request on. */
export const refuse =
  (status: number, code: string, headers = {}): Step =>
  ({ response }) =>
    response
      .writeHead(status, { 'content-type': 'application/problem+json', ...headers })
      .end(JSON.stringify({ status, code, detail: `It is ${code}.` }));

/** Answers as a balancer would. */
export const page =
  (status: number, headers = {}): Step =>
  ({ response }) =>
    response.writeHead(status, { 'content-type': 'text/html', ...headers }).end('<h1>Sorry</h1>');

/** Stands before a real instance, and treats the next requests as a test says. */
export class Gateway {
  readonly seen: { request: IncomingMessage; at: number }[] = [];
  private steps: Step[] = [];
  private rest = pass;
  private readonly server = createServer((request, response) => void this.serve(request, response));

  private constructor(private readonly target: string) {}

  static async start(target: string) {
    const gateway = new Gateway(target);
    await once(gateway.server.listen(0, '127.0.0.1'), 'listening');
    return gateway;
  }

  get url() {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** One step for each of the next requests, and `rest` for those after them. */
  plan(steps: Step[], rest = pass) {
    [this.steps, this.rest, this.seen.length] = [[...steps], rest, 0];
  }

  stop() {
    this.server.close().closeAllConnections();
  }

  private async serve(request: IncomingMessage, response: ServerResponse) {
    this.seen.push({ request, at: performance.now() });
    const step = this.steps.shift() ?? this.rest;
    const body = await buffer(request);
    const names = ['authorization', 'content-type', 'idempotency-key'];
    const headers = Object.entries(request.headers).filter(([name]) => names.includes(name));
    const forward = () =>
      fetch(this.target + request.url, {
        method: request.method,
        headers: headers as [string, string][],
        body: body.length > 0 ? body : undefined,
      });
    await step({ request, response, forward });
  }
}
