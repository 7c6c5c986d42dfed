import { unescape } from 'node:querystring';
import { Webhook } from 'standardwebhooks';
import type { Message } from './message.js';

const TIMEOUT_MS = 15_000;

/** The receiver answered, but not with a 2xx. */
export class RejectedError extends Error {
  /** How long the receiver asked to be left alone, if it did. */
  readonly retryAfterMs: number | undefined;

  constructor({ status, headers }: Response) {
    const retryAfterMs = readRetryAfter(headers.get('retry-after') ?? '');
    const wait = retryAfterMs ? ` and asked to wait ${Math.ceil(retryAfterMs / 1000)} s` : '';
    super(`The receiver answered ${status}${wait}`);
    this.retryAfterMs = retryAfterMs;
  }
}

/** Sends messages to the shop's endpoint, by the Standard Webhooks specification. */
export class WebhookSender {
  private readonly url: URL;
  private readonly signers: Webhook[];
  private readonly headers: Record<string, string> = { 'content-type': 'application/json' };

  /** Each message carries one signature for each secret. */
  constructor(url: URL, secrets: string[]) {
    this.signers = secrets.map((secret) => new Webhook(secret));
    // fetch refuses a URL with credentials, so they move to a header.
    this.url = Object.assign(new URL(url), { username: '', password: '' });
    if (url.username || url.password) {
      const login = Buffer.from(unescape(`${url.username}:${url.password}`));
      this.headers.authorization = `Basic ${login.toString('base64')}`;
    }
  }

  /** Resolves on a 2xx, and rejects on anything else. */
  async send({ id, body }: Message, stop: AbortSignal): Promise<void> {
    const now = new Date();
    // Not AbortSignal.any(): on Node 20 the long-lived signal would keep something of every call.
    const call = new AbortController();
    const abort = (): void =>
      call.abort(new Error(stop.aborted ? 'Stopped' : `No answer in ${TIMEOUT_MS} ms`));
    const timer = setTimeout(abort, TIMEOUT_MS);
    stop.addEventListener('abort', abort);
    try {
      stop.throwIfAborted();
      const response = await fetch(this.url, {
        method: 'POST',
        body,
        headers: {
          ...this.headers,
          'webhook-id': id,
          'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
          'webhook-signature': this.signers.map((signer) => signer.sign(id, now, body)).join(' '),
        },
        redirect: 'manual',
        signal: call.signal,
      });
      await response.body?.cancel();
      if (!response.ok) throw new RejectedError(response);
    } finally {
      clearTimeout(timer);
      stop.removeEventListener('abort', abort);
    }
  }
}

/** The header holds a number of seconds or an HTTP date. */
function readRetryAfter(text: string): number | undefined {
  const ms = /^[\d.]+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return ms > 0 ? ms : undefined;
}
