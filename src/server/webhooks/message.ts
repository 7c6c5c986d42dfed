import { createHash } from 'node:crypto';
import type { EventView } from '../../contract/events.js';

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
