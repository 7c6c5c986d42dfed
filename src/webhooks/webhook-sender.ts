import { Webhook } from 'standardwebhooks';
import type { EventView } from '../contract/views.js';

const TIMEOUT_MS = 15_000;

/** Sends events to the shop's endpoint, by the Standard Webhooks specification. */
export class WebhookSender {
  private readonly signer: Webhook;

  constructor(
    private readonly url: URL,
    secret: string,
  ) {
    this.signer = new Webhook(secret);
  }

  /** Resolves on a 2xx, and rejects on anything else. */
  async send(event: EventView, stop: AbortSignal): Promise<void> {
    const body = JSON.stringify(event);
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
          'content-type': 'application/json',
          'webhook-id': event.id,
          'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
          'webhook-signature': this.signer.sign(event.id, now, body),
        },
        redirect: 'manual',
        signal: call.signal,
      });
      await response.body?.cancel();
      if (!response.ok) throw new Error(`The receiver answered ${response.status}`);
    } finally {
      clearTimeout(timer);
      stop.removeEventListener('abort', abort);
    }
  }
}
