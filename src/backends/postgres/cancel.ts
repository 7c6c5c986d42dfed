import { connect } from 'node:net';
import type { Client } from 'pg';

const CANCEL_REQUEST_CODE = 80_877_102;
const DELIVERY_MS = 3000;

/**
 * Asks the server to cancel whatever `client` is running, with the protocol's CancelRequest, which needs no login
 * and no free connection. Resolves when the server has taken it or could not be reached, and never rejects.
 */
export function cancelStatement(client: Client): Promise<void> {
  const { host, port, processID, secretKey } = client as Client & { processID: number; secretKey: number };
  const request = Buffer.alloc(16);
  [request.length, CANCEL_REQUEST_CODE, processID, secretKey].forEach((word, index) =>
    request.writeInt32BE(word, index * 4),
  );
  const socket = host.startsWith('/') ? connect(`${host}/.s.PGSQL.${port}`) : connect(port, host);
  socket.unref().setTimeout(DELIVERY_MS, () => socket.destroy());
  socket.on('error', () => undefined).resume();
  socket.write(request);
  return new Promise((resolve) => socket.once('close', () => resolve()));
}
