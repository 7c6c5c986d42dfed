import type { Socket } from 'node:net';
import type { Client } from 'node-zookeeper-client';

/** The mode of a node that the server deletes once its last child has gone. */
export const CONTAINER = 4;
const CREATE_CONTAINER = 19;
/** The opcode follows a packet's length and its id. */
const OPCODE_OFFSET = 8;

interface Request {
  payload: { flags?: number } | null;
  toBuffer(): Buffer;
}

interface Manager {
  socket: Socket;
  zxid: Buffer;
  setState(state: number): void;
  queue(request: Request, callback: unknown): void;
  onSocketConnected(): void;
  onSocketData(bytes: Buffer): void;
  onSocketDrain(): void;
}

const CONNECTING = 1;

// Every use of the private parts of node-zookeeper-client 1.1 is in this file.
const managerOf = (client: Client): Manager =>
  (client as unknown as { connectionManager: Manager }).connectionManager;

/**
 * Runs the client over one socket of ours. Left to connect by itself it has no TLS and no IPv6, waits for
 * ever on a silent server, keeps half a reply across a reconnect, and may reconnect after `close`.
 */
export function attach(client: Client, socket: Socket, readyEvent: string, seenZxid?: Buffer): void {
  const manager = managerOf(client);
  manager.socket = socket;
  // A server that is behind what this session has seen refuses it.
  if (seenZxid) manager.zxid = seenZxid;
  manager.setState(CONNECTING);
  socket.once(readyEvent, () => manager.onSocketConnected());
  socket.on('drain', () => manager.onSocketDrain());
  socket.on('data', (bytes: Buffer) => {
    try {
      manager.onSocketData(bytes);
    } catch (error) {
      // It throws on error codes newer than itself, such as that of a quota, which would end the process.
      socket.destroy(error as Error);
    }
  });
  allowContainers(manager);
}

export const seenZxid = (client: Client): Buffer => managerOf(client).zxid;

/** Making a container differs from `create` only in its opcode, which the client predates. */
function allowContainers(manager: Manager): void {
  const queue = manager.queue.bind(manager);
  manager.queue = (request, callback) => {
    if (request.payload?.flags === CONTAINER) {
      const toBuffer = request.toBuffer.bind(request);
      request.toBuffer = () => {
        const packet = toBuffer();
        packet.writeInt32BE(CREATE_CONTAINER, OPCODE_OFFSET);
        return packet;
      };
    }
    queue(request, callback);
  };
}
