// Plays a crowd for bench/measure/crowds.ts. It gets a CrowdJob and answers once it is connected,
// then gets the moment of the opening and answers with the Outcomes.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Source } from '../../src/server/crowd/connection.js';
import { Crowd } from '../../src/server/crowd/crowd.js';

export interface CrowdJob {
  urls: string[];
  productId: string;
  buyers: number;
  /** The buyers arrive evenly over this long. */
  overMs: number;
  connections: number;
  /** Whether the connections are open before the start. */
  connected: boolean;
  /** Nothing is sent later than this after the start. */
  stopMs: number;
}

/** Each array has an entry for each buyer. Times are in ms from the start. */
export interface Outcomes {
  /** 0 for a buyer with no final answer. */
  statuses: Uint16Array;
  answeredMs: Float64Array;
  /** How many times the buyer's request was sent. */
  tries: Uint16Array;
}

/** How long the requests that are under way at `stopMs` get for their answers. */
const GRACE_MS = 10_000;

const PORTS = { first: 61_000, count: 4000 };
let opened = 0;

/**
 * Linux searches for a free port at each connection, which takes milliseconds once half of them are in use.
 * So the crowd names its own, above the kernel's range, on loopback addresses that are this process's alone.
 */
function nextSource(): Source {
  const n = opened++;
  const host = 1 + (Math.floor(n / PORTS.count) % 250);
  return {
    localAddress: `127.${1 + ((process.pid >> 8) % 250)}.${process.pid & 255}.${host}`,
    localPort: PORTS.first + (n % PORTS.count),
  };
}

const receive = async <Message>() => ((await once(process, 'message')) as [Message])[0];

async function play(job: CrowdJob): Promise<Outcomes> {
  const { buyers, overMs, productId } = job;
  const crowd = new Crowd(
    job.urls.map((url) => new URL(url)),
    job.connections,
    process.platform === 'linux' ? nextSource : undefined,
  );
  if (job.connected) await crowd.connect(() => `GET /products/${productId} HTTP/1.1\r\nHost: shop\r\n\r\n`);
  const body = JSON.stringify({ productId });
  const head = `POST /seckill HTTP/1.1\r\nHost: shop\r\nContent-Type: application/json\r\nIdempotency-Key: ${randomUUID()}-`;
  const tail = `\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
  const outcomes = {
    statuses: new Uint16Array(buyers),
    answeredMs: new Float64Array(buyers),
    tries: new Uint16Array(buyers),
  };

  process.send!('connected');
  const startsAt = (await receive<number>()) - Date.now() + performance.now();
  const stopMs = Math.ceil(startsAt + job.stopMs - performance.now());
  const stop = setTimeout(() => crowd.stop(), stopMs);
  const cutOff = setTimeout(() => crowd.close(), stopMs + GRACE_MS);
  await crowd.run({
    repeats: true,
    buyers,
    startsAt,
    overMs,
    request: (buyer) => {
      outcomes.tries[buyer]!++;
      return head + buyer + tail;
    },
    onResult: (buyer, result, isFinal) => {
      if (!isFinal || typeof result === 'string') return;
      outcomes.statuses[buyer] = result.status;
      outcomes.answeredMs[buyer] = performance.now() - startsAt;
    },
  });
  [stop, cutOff].forEach(clearTimeout);
  crowd.close();
  return outcomes;
}

process.on('disconnect', () => process.exit());
console.log('Ready');
for (;;) process.send!(await play(await receive<CrowdJob>()));
