import { Cluster, type Redis } from 'ioredis';

/** The connection to the master of a slot, if one is known. */
export function masterOfSlot(cluster: Cluster, slot: number): Redis | undefined {
  const address = cluster.slots[slot]?.[0];
  return cluster.nodes('master').find(({ options }) => `${options.host}:${options.port}` === address);
}

/** ioredis reports every failure to connect as "Failed to refresh slots cache", or not at all. This names the cause. */
class ClusterNamingCauses extends Cluster {
  private nodeError: Error | undefined;

  override emit(event: string | symbol, ...args: unknown[]): boolean {
    if (event === '+node') this.watchCopiesOf(args[0] as Redis);
    if (event === 'refresh') this.nodeError = undefined;
    const lastNodeError = event === 'error' && (args[0] as { lastNodeError?: Error }).lastNodeError;
    if (!lastNodeError) return super.emit(event, ...args);
    const cause: NodeJS.ErrnoException =
      lastNodeError.name === 'ReplyError' ? lastNodeError : (this.nodeError ?? lastNodeError);
    // Only the message is kept: ioredis attaches the failed command, password and all.
    return super.emit(event, new Error(cause.message || cause.code));
  }

  override sendCommand(...[command, stream, node]: Parameters<Cluster['sendCommand']>): unknown {
    if (this.status === 'connect' && command.name === 'cluster') {
      const report = (message: string): unknown =>
        this.status !== 'end' && this.emit('error', new Error(message));
      command.promise.then(
        (info) => String(info).includes('cluster_state:fail') && report('CLUSTERDOWN The cluster is down'),
        (error: Error) => report(error.message),
      );
    }
    return super.sendCommand(command, stream, node);
  }

  /** The slots are read on a copy of a node's connection, whose socket errors ioredis discards. */
  private watchCopiesOf(node: Redis): void {
    const duplicate = node.duplicate.bind(node) as (options: object) => Redis;
    const watched = (options: object): Redis => {
      const copy = duplicate(options);
      return copy.once('error', (error: Error) => (this.nodeError = error));
    };
    Object.assign(node, { duplicate: watched });
  }
}

/**
 * ioredis connects to a node at its first command and, with no offline queue, fails those that follow until
 * the connection is ready. Here they wait for that one attempt, so the first crowd is served.
 */
export class ClusterAwaitingNodes extends ClusterNamingCauses {
  private readonly attempts = new WeakMap<Redis, Promise<void>>();

  override sendCommand(...[command, stream, node]: Parameters<Cluster['sendCommand']>): unknown {
    const slot = stream || node ? null : command.getSlot();
    const master = typeof slot === 'number' ? masterOfSlot(this, slot) : undefined;
    if (master?.status !== 'connecting' && master?.status !== 'connect') {
      return super.sendCommand(command, stream, node);
    }
    this.attemptOf(master)
      .then(() => super.sendCommand(command), command.reject)
      .catch(() => undefined);
    return command.promise;
  }

  /** A node's connection is made once: the Cluster replaces one that ends. */
  private attemptOf(master: Redis): Promise<void> {
    const attempt =
      this.attempts.get(master) ??
      new Promise<void>((resolve, reject) => {
        master.once('ready', resolve).once('close', () => reject(new Error('Connection is closed.')));
      });
    this.attempts.set(master, attempt);
    return attempt;
  }
}
