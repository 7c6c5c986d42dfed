import { unescape } from 'node:querystring';
import { createHash } from 'node:crypto';
import { Webhook } from 'standardwebhooks';
import type { EventView } from '../../contract/events.js';

const TIMEOUT_MS = 15_000;

const GONE = 410;
const MAX_ANSWER_LENGTH = 200;
/** With any other status the receiver is down, or refuses every request. */
const BLAMES_THE_BODY = [400, 409, 413, 415, 422, 500];

/** An error that starts so is about the next event, and not about the receiver. */
export const REJECTED_ALONE = 'The receiver rejected this event';

/** Just under the 1 MiB that nginx takes by default. */
export const MAX_BODY_BYTES = 1_000_000;

/** One request to the receiver. */
export interface Message {
  /** The `webhook-id`. */
  id: string;
  body: string;
  eventCount: number;
}

export function singleMessage(event: EventView): Message {
  return { id: event.id, body: JSON.stringify(event), eventCount: 1 };
}

/** Takes as many of the first events as fit. The id is the body's digest, so it never stands for another body. */
export function batchMessage(events: EventView[]): Message {
  const texts: string[] = [];
  let bytes = '{"events":[]}'.length;
  for (const event of events) {
    const text = JSON.stringify(event);
    bytes += Buffer.byteLength(text) + 1;
    if (bytes > MAX_BODY_BYTES && texts.length > 0) break;
    texts.push(text);
  }
  const body = `{"events":[${texts.join(',')}]}`;
  const id = `batch-${createHash('sha256').update(body).digest('hex').slice(0, 32)}`;
  return { id, body, eventCount: texts.length };
}

/** The receiver answered, but not with a 2xx. */
export class RejectedError extends Error {
  /** How long the receiver asked to be left alone, if it did. After a 410 that is for good. */
  readonly retryAfterMs: number | undefined;

  constructor({ status, headers }: Response, answer: string, eventCount: number) {
    const retryAfterMs = status === GONE ? Infinity : readRetryAfter(headers.get('retry-after') ?? '');
    let text = `The receiver answered ${status}`;
    if (status === GONE)
      text += ', so delivery has stopped. POST /products/:id/webhook-retry starts it again';
    else if (retryAfterMs) text += ` and asked to wait ${Math.ceil(retryAfterMs / 1000)} s`;
    else if (eventCount === 1 && BLAMES_THE_BODY.includes(status)) text = `${REJECTED_ALONE} with ${status}`;
    super(answer ? `${text}: ${JSON.stringify(answer)}` : text);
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
  async send({ id, body, eventCount }: Message, stop: AbortSignal): Promise<void> {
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
      if (!response.ok) throw new RejectedError(response, await startOf(response), eventCount);
      await response.body?.cancel();
    } finally {
      clearTimeout(timer);
      stop.removeEventListener('abort', abort);
    }
  }
}

/** Leaving the loop cancels the rest of the body, however long it is. */
async function startOf({ body }: Response): Promise<string> {
  for await (const chunk of body ?? [])
    return Buffer.from(chunk as Uint8Array)
      .toString()
      .slice(0, MAX_ANSWER_LENGTH);
  return '';
}

/** The header holds a number of seconds or an HTTP date. */
function readRetryAfter(text: string): number | undefined {
  const ms = /^[\d.]+$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return ms > 0 ? ms : undefined;
}
