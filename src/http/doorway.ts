import type { Server } from 'node:net';

/** Requests are held back for no more turns than this, however many connections keep coming. */
const MAX_TURNS = 1000;
const MAX_HELD = 20_000;

/**
 * Lets a crowd's connections in before serving those who are inside. Node accepts one connection for each
 * turn of its event loop, and under load a turn serves hundreds of requests, so the last of a few thousand
 * connections would wait for minutes. While connections are arriving, requests wait and turns stay short.
 */
export class Doorway {
  private held: (() => void)[] | undefined;
  private arrived = false;

  constructor(server: Server) {
    server.on('connection', () => {
      this.arrived = true;
      if (this.held) return;
      this.held = [];
      setImmediate(this.endTurn, 1);
    });
  }

  /** Calls `serve` at once, or after the first turn that brings no connection. */
  admit(serve: () => void): void {
    if (this.held) this.held.push(serve);
    else serve();
  }

  private readonly endTurn = (turn: number): void => {
    const held = this.held!;
    if (this.arrived && turn < MAX_TURNS && held.length < MAX_HELD) {
      this.arrived = false;
      setImmediate(this.endTurn, turn + 1);
    } else {
      this.held = undefined;
      for (const serve of held) serve();
    }
  };
}
