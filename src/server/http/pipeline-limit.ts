import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** How many requests may be under way on one connection behind the one that is answered next. */
export const MAX_PIPELINED = 32;
/** Node parses all that one read brings, up to 64 KiB, so pausing alone does not bound many connections. */
const MAX_HELD_BACK = 60_000;

interface Pipeline {
  started: number;
  heldBack: (() => void)[];
}

/**
 * Limits the requests that a client sends on one connection without waiting for the answers. Node stops
 * reading only when answers pile up, so requests that wait for a turn could otherwise fill the heap.
 */
export class PipelineLimit {
  private readonly pipelines = new WeakMap<Socket, Pipeline>();
  private heldBack = 0;

  /** Calls `start` now, or once enough earlier requests of its connection have been answered. */
  admit(response: ServerResponse, start: () => void): void {
    // Node gives a response its socket when it is the next to be written.
    if (response.socket) return start();

    const { socket } = response.req;
    if (socket.destroyed) return;
    const pipeline = this.pipelines.get(socket) ?? this.watch(socket);
    response.once('socket', () => this.advance(socket, pipeline));
    if (pipeline.started < MAX_PIPELINED) {
      pipeline.started++;
      start();
    } else if (this.heldBack < MAX_HELD_BACK) {
      this.heldBack++;
      pipeline.heldBack.push(start);
      socket.pause();
    } else {
      // A refusal would have to wait behind the earlier answers, and would hold as much memory.
      socket.destroy();
    }
  }

  private watch(socket: Socket): Pipeline {
    const pipeline: Pipeline = { started: 0, heldBack: [] };
    this.pipelines.set(socket, pipeline);
    // Node resumes the socket after each request that it parses.
    socket.on('resume', () => pipeline.heldBack.length > 0 && socket.pause());
    socket.once('close', () => (this.heldBack -= pipeline.heldBack.splice(0).length));
    return pipeline;
  }

  private advance(socket: Socket, pipeline: Pipeline): void {
    const start = pipeline.heldBack.shift();
    if (!start) return void pipeline.started--;
    this.heldBack--;
    if (pipeline.heldBack.length === 0) socket.resume();
    start();
  }
}
