// Giving up on a call does not end it on the server. These do.
import { randomBytes } from 'node:crypto';
import { connect } from 'node:net';
import type { Client, ClientBase } from 'pg';

const CANCEL_REQUEST_CODE = 80_877_102;
const DELIVERY_MS = 3000;
const TAG_START = '/* nest-seckill ';
const MAX_REMEMBERED = 100;
/** No call waits this long for a standby, so the process that sent such a call has died. */
const ORPHAN_AFTER_SECONDS = 15;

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

/**
 * Ends the server's processes of connections that this side has given up. Behind a network fault the server never
 * hears that a client has gone, and each new connection would be one more.
 */
export class AbandonedConnections {
  private readonly tags = new WeakMap<ClientBase, string>();
  private readonly abandoned = new Set<ClientBase>();

  /** A comment to put before each statement. It identifies the connection in `pg_stat_activity`. */
  tagOf(client: ClientBase): string {
    if (!this.tags.has(client)) this.tags.set(client, `${TAG_START}${randomBytes(8).toString('hex')} */`);
    return this.tags.get(client)!;
  }

  get any(): boolean {
    return this.abandoned.size > 0;
  }

  add(client: ClientBase): void {
    this.abandoned.add(client);
    if (this.abandoned.size > MAX_REMEMBERED) this.abandoned.delete(this.abandoned.values().next().value!);
  }

  async endThrough(client: ClientBase): Promise<void> {
    const gone = [...this.abandoned];
    const rows = gone.map(
      (each) => `('${this.tagOf(each)}', ${(each as { processID?: number }).processID ?? 0})`,
    );
    // A pooler makes up its process ids. Its idle processes serve other clients, so only active ones are ended.
    const statement = `${this.tagOf(client)}
      SELECT pg_terminate_backend(pid) FROM pg_stat_activity
      WHERE usename = current_user AND starts_with(query, '${TAG_START}') AND (
        EXISTS (SELECT FROM (VALUES ${rows.join()}) AS gone (tag, process_id)
                WHERE starts_with(query, tag) AND (pid = process_id OR state = 'active'))
        OR wait_event = 'SyncRep' AND query_start < now() - interval '${ORPHAN_AFTER_SECONDS} s')`;
    await client.query(statement).catch((error: { code?: string }) => {
      // A role that may not end processes can still work.
      if (error.code !== '42501') throw error;
    });
    for (const each of gone) this.abandoned.delete(each);
  }
}
