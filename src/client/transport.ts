import { SeckillError } from '../contract/errors.js';
import { currentToken, readLimits, readUrls } from './options.js';
import type { CallOptions, SeckillClientOptions } from './options.js';
import { noReply, readReply, type Answer, type Failure } from './reply.js';
import { authorization, encode, type ApiRequest } from './request.js';
import { abortAfter, sleep } from './timers.js';

const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 2000;

const { process, document } = globalThis as {
  process?: { versions?: Record<string, string> };
  document?: object;
};
const IS_NODE = Boolean(
  process?.versions?.node && !process.versions.bun && !process.versions.deno && !document,
);

/** Sends a request, and repeats it for as long as that is safe and may help. */
export class Transport {
  readonly #options: SeckillClientOptions;
  readonly #urls: string[];
  /** The instance that the next try goes to. */
  #current = 0;

  constructor(options: SeckillClientOptions) {
    this.#urls = readUrls(options?.url);
    this.#options = { ...options, ...readLimits(options) };
  }

  async json<Body>(request: ApiRequest, options?: CallOptions): Promise<Body> {
    return (await this.send<Body>(request, options)).body;
  }

  async send<Body>(request: ApiRequest, options: CallOptions = {}): Promise<Answer<Body>> {
    const { timeoutMs, tryTimeoutMs, maxTries } = readLimits(options, request.limits, this.#options);
    const { signal } = options;
    const encoded = encode(request);
    const deadline = performance.now() + timeoutMs;
    const timeLeft = (): number => deadline - performance.now();
    // A try with no time to be answered would only turn a clear refusal into an unknown outcome.
    const shortestTryMs = Math.min(1000, timeoutMs / 5, tryTimeoutMs);
    /** The latest failure of a change that may have taken effect. */
    let uncertainError: SeckillError | undefined;
    // Browsers, Bun and Deno send a request again by themselves when a reused connection dies, and show only the
    // second answer. Node's own fetch is the only one that is known not to.
    const mayBeSentTwice = !IS_NODE || this.#options.fetch !== undefined;

    const tryOnce = async (url: string): Promise<Answer | Failure> => {
      const { token, fetch = globalThis.fetch } = this.#options;
      const controller = new AbortController();
      const limit = <Result>(work: Promise<Result>): Promise<Result> =>
        abortAfter(Math.min(tryTimeoutMs, timeLeft()), signal, controller, work);
      const { method, target, body } = encoded;
      let headers: Record<string, string>;
      try {
        if (signal?.aborted) throw signal.reason;
        const bearer = typeof token === 'function' ? await limit(currentToken(token)) : token;
        headers = { ...encoded.headers, ...authorization(bearer) };
      } catch (cause) {
        return notSent(cause, signal?.aborted || controller.signal.aborted);
      }
      // Following a redirect would turn a POST into a GET, or send the request to a stranger.
      const sent = fetch(url + target, {
        method,
        headers,
        body,
        redirect: 'manual',
        signal: controller.signal,
      });
      return await limit(sent.then((response) => readReply(response, request, url))).catch((thrown) =>
        noReply(url, thrown),
      );
    };

    for (let tries = 1; ; tries++) {
      const instance = this.#current;
      const result = await tryOnce(this.#urls[instance]!);
      if (!('error' in result)) return result as Answer<Body>;
      const { error, uncertain, temporary } = result;
      error.url = this.#urls[instance];
      if ((uncertainError || mayBeSentTwice) && error.code === request.doneIf)
        return { body: undefined as Body, response: new Response() };
      if ((uncertain || (temporary && mayBeSentTwice)) && request.method !== 'GET')
        uncertainError = error.orderId || !uncertainError?.orderId ? error : uncertainError;
      // A rate limit is shared by the instances, and an abort is no fault of this one.
      if (temporary && error.code !== 'rate_limited' && !signal?.aborted) {
        this.#current = (instance + 1) % this.#urls.length;
      }

      const waitMs = this.#waitMs(error, tries);
      const mayRepeat = temporary && !(uncertainError && request.unrepeatable);
      if (!mayRepeat || tries >= maxTries || waitMs + shortestTryMs >= timeLeft() || signal?.aborted) {
        throw finalError(error, uncertainError, request);
      }
      await sleep(waitMs, signal);
    }
  }

  /** Yields a download as text. `tryTimeoutMs` limits the wait for each piece. */
  async *download(request: ApiRequest, options: CallOptions = {}): AsyncGenerator<string> {
    const { response } = await this.send(request, options);
    const { tryTimeoutMs } = readLimits(options, this.#options);
    const reader = (response.body as ReadableStream<Uint8Array>).getReader();
    // Excel needs the byte order mark, so it is kept.
    const decoder = new TextDecoder('utf-8', { ignoreBOM: true });
    try {
      for (;;) {
        if (options.signal?.aborted) throw options.signal.reason;
        const piece = await abortAfter(tryTimeoutMs, options.signal, new AbortController(), reader.read());
        if (piece.done) return;
        yield decoder.decode(piece.value, { stream: true });
      }
    } catch (cause) {
      throw new SeckillError('busy', 'The download broke off, so it is incomplete.', undefined, { cause });
    } finally {
      await reader.cancel().catch(() => undefined);
    }
  }

  /** The random part keeps a crowd that was refused together from returning together. */
  #waitMs({ retryAfter }: SeckillError, tries: number): number {
    if (retryAfter) return retryAfter * 1000 + Math.random() * Math.min(retryAfter * 500, MAX_BACKOFF_MS);
    if (tries < this.#urls.length) return 0;
    const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** (tries - this.#urls.length), MAX_BACKOFF_MS);
    return backoffMs * (0.5 + Math.random() / 2);
  }
}

/** A try that ended before its request was sent: it was aborted, or there was no token to send. */
function notSent(cause: unknown, aborted: boolean): Failure {
  const error = aborted
    ? new SeckillError('busy', 'The call was aborted, or ran out of time.', undefined, { cause })
    : (cause as SeckillError);
  return { error, uncertain: false, temporary: false };
}

/**
 * Only the sale's rules look at what an earlier try did. Any other refusal, such as a 401, a 429 or `busy`, speaks
 * of its own try alone.
 */
export function settlesEarlierTries({ status, code }: SeckillError): boolean {
  return status === 409 || status === 422 || code.startsWith('unknown_');
}

function finalError(
  last: SeckillError,
  uncertainError: SeckillError | undefined,
  request: ApiRequest,
): SeckillError {
  const { idempotencyKey, unrepeatable } = request;
  const key = idempotencyKey === undefined ? {} : { idempotencyKey };
  if (!uncertainError || settlesEarlierTries(last)) return Object.assign(last, key);
  const advice = unrepeatable
    ? 'read the product before you repeat it'
    : `repeat it${idempotencyKey === undefined ? '' : ` with the idempotencyKey ${JSON.stringify(idempotencyKey)}`}`;
  const detail = `This may have taken effect: ${advice}. The last try failed with: ${last.message}`;
  const facts = {
    ...key,
    orderId: uncertainError.orderId,
    requestId: uncertainError.requestId,
    retryAfter: last.retryAfter,
    url: last.url,
  };
  return new SeckillError('outcome_unknown', detail, facts, { cause: last });
}
