// What one caller's connections can make an instance hold: requests that it has not answered, and answers not yet read.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { BODY_LIMIT_BYTES } from './body.js';

/** How many requests may be under way on one connection behind the one that is answered next. */
export const MAX_PIPELINED = 32;
/** Node parses all that one read brings, up to 64 KiB, so pausing alone does not bound many connections. */
const MAX_PIPELINED_BYTES = 64 * 2 ** 20;
/** About what a request takes beside its text, before it has started and after. */
const OVERHEAD_BYTES = { heldBack: 2500, started: 6000 };

/** The limit on connections bounds the requests up to this size, such as a purchase with a token. */
const SMALL_REQUEST_BYTES = 4096;
const MAX_LARGE_REQUEST_BYTES = 16 * 2 ** 20;

const MAX_UNSENT_BYTES = 64 * 2 ** 20;
const STALLED_READER_MS = 10_000;

function sizeOf({ url = '', rawHeaders, headers }: IncomingMessage): number {
  const body = headers['transfer-encoding'] ? Infinity : Number(headers['content-length'] ?? 0);
  // A longer body is refused unread, unless it is the shop's.
  return rawHeaders.reduce(
    (sum, text) => sum + text.length + 16,
    url.length + Math.min(body, BODY_LIMIT_BYTES),
  );
}

/** Node would go on to make a request of all that it has read, also on a connection that was closed. */
function stopParsing({ parser }: Socket & { parser?: { onIncoming: () => number } | null }): void {
  if (parser) parser.onIncoming = () => -1;
}

interface Pipeline {
  started: number;
  bytes: number;
  heldBack: (() => void)[];
}

/**
 * Limits the requests that a client sends on one connection without waiting for the answers. Node stops
 * reading only when answers pile up, so requests that wait for a turn could otherwise fill the heap.
 */
export class PipelineLimit {
  private readonly pipelines = new WeakMap<Socket, Pipeline>();
  private bytes = 0;

  /** Calls `start` now, or once enough earlier requests of its connection have been answered. */
  admit(response: ServerResponse, start: () => void): void {
    // Node gives a response its socket when it is the next to be written.
    if (response.socket) return start();

    const { socket } = response.req;
    if (socket.destroyed) return stopParsing(socket);
    const pipeline = this.pipelines.get(socket) ?? this.watch(socket);
    // A request takes less while it is held back, so half of the room is kept for those.
    const hasRoom = pipeline.started < MAX_PIPELINED && this.bytes < MAX_PIPELINED_BYTES / 2;
    const bytes = sizeOf(response.req) + OVERHEAD_BYTES[hasRoom ? 'started' : 'heldBack'];
    // A refusal would have to wait behind the earlier answers, and would hold as much memory.
    if (this.bytes + bytes > MAX_PIPELINED_BYTES) return void socket.destroy();
    this.count(pipeline, bytes);

    // A read's answer may be large, so it is made only once the one before it has been sent.
    const isRead = response.req.method === 'GET';
    const startEarly = isRead ? () => undefined : start;
    response.once('socket', () => {
      if (socket.destroyed) return;
      this.count(pipeline, -bytes);
      this.advance(socket, pipeline);
      if (isRead) start();
    });
    if (hasRoom) {
      pipeline.started++;
      startEarly();
    } else {
      pipeline.heldBack.push(startEarly);
      socket.pause();
    }
  }

  private count(pipeline: Pipeline, bytes: number): void {
    pipeline.bytes += bytes;
    this.bytes += bytes;
  }

  private watch(socket: Socket): Pipeline {
    const pipeline: Pipeline = { started: 0, bytes: 0, heldBack: [] };
    this.pipelines.set(socket, pipeline);
    // Node resumes the socket after each request that it parses.
    socket.on('resume', () => pipeline.heldBack.length > 0 && socket.pause());
    socket.once('close', () => this.count(pipeline, -pipeline.bytes));
    return pipeline;
  }

  private advance(socket: Socket, pipeline: Pipeline): void {
    const start = pipeline.heldBack.shift();
    if (!start) return void pipeline.started--;
    if (pipeline.heldBack.length === 0) socket.resume();
    start();
  }
}

/** Bounds the text of the large requests that are under way. */
export class LargeRequestLimit {
  private bytes = 0;

  admits(response: ServerResponse): boolean {
    const bytes = sizeOf(response.req);
    // PipelineLimit has counted a request that has no socket yet.
    if (bytes <= SMALL_REQUEST_BYTES || !response.socket) return true;
    if (this.bytes + bytes > MAX_LARGE_REQUEST_BYTES) return false;
    this.bytes += bytes;
    response.once('close', () => (this.bytes -= bytes));
    return true;
  }
}

/** Cuts off a caller who has stopped reading its answer, and the slowest callers once too much is unsent. */
export class UnsentLimit {
  /** The bytes of each answer that the system has not taken yet, oldest first. */
  private readonly unsent = new Map<Socket, number>();
  private bytes = 0;

  watch(response: ServerResponse): void {
    response.on(
      'prefinish',
      () => response.socket!.writableLength > 0 && this.add(response, response.socket!),
    );
  }

  private add(response: ServerResponse, socket: Socket): void {
    if (socket.destroyed) return;
    // The server closes a connection that times out. It does not time out while the caller is reading.
    socket.setTimeout(STALLED_READER_MS);
    const release = (): void => this.release(socket.setTimeout(0).off('close', release));
    socket.on('close', release);
    response.prependListener('finish', release);
    this.unsent.set(socket, socket.writableLength);
    this.bytes += socket.writableLength;
    for (const oldest of this.unsent.keys()) {
      if (this.bytes <= MAX_UNSENT_BYTES) break;
      this.release(oldest.resetAndDestroy());
    }
  }

  private release(socket: Socket): void {
    this.bytes -= this.unsent.get(socket) ?? 0;
    this.unsent.delete(socket);
  }
}
