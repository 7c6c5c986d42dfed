import { Agent, request } from 'node:http';
import { json } from 'node:stream/consumers';
import { ADMIN_TOKEN } from '../support/instance.js';

/** Well past the six seconds within which an instance answers by default. */
const PATIENCE_MS = 15_000;

export interface Call {
  method: string;
  path: string;
  body?: object;
  key?: string;
}

export interface Reply {
  /** `ok`, `replayed`, `no_answer` or a problem's code. */
  outcome: string;
  body: any;
  retryAfterMs: number;
}

const NO_ANSWER: Reply = { outcome: 'no_answer', body: {}, retryAfterMs: 250 };

/** Keep-alive connections to loopback ports. Unlike `fetch`, it leaves most of the CPU to the instances. */
export class Wire {
  private readonly agent = new Agent({ keepAlive: true });

  send(port: number, { method, path, body, key }: Call) {
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, ...(key && { 'idempotency-key': key }) };
    const options = { host: '127.0.0.1', port, method, path, headers, agent: this.agent };
    return new Promise<Reply>((resolve) => {
      const sent = request(options, (response) => {
        const { statusCode = 0, headers } = response;
        const success = headers['idempotent-replayed'] ? 'replayed' : 'ok';
        const retryAfterMs = Number(headers['retry-after'] ?? 0) * 1000;
        const answer = (body: any) =>
          resolve({
            outcome: statusCode < 300 ? success : (body.code ?? `${statusCode}`),
            body,
            retryAfterMs,
          });
        if (headers['content-type']?.includes('json')) json(response).then(answer, () => resolve(NO_ANSWER));
        else response.resume().on('close', () => answer({}));
      });
      const timer = setTimeout(() => sent.destroy(), PATIENCE_MS);
      sent.on('error', () => resolve(NO_ANSWER)).on('close', () => clearTimeout(timer));
      sent.end(body && JSON.stringify(body));
    });
  }

  close() {
    this.agent.destroy();
  }
}
