import type { Cluster, Redis } from 'ioredis';
import type { RedisClient } from './connection.js';

/** The commands that `send` issues before it returns go in one socket write to each server. */
export function inOneWrite<Result>(client: RedisClient, send: () => Result): Result {
  const nodes = client.isCluster ? (client as Cluster).nodes('master') : [client as Redis];
  const sockets = nodes.filter(({ status }) => status === 'ready').map(({ stream }) => stream);
  for (const socket of sockets) socket.cork();
  try {
    return send();
  } finally {
    for (const socket of sockets) socket.uncork();
  }
}
