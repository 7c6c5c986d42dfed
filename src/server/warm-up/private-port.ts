/** A free port on loopback. Without `exclusive`, the workers of node:cluster would all share one. */
export const PRIVATE_PORT = { port: 0, host: '127.0.0.1', exclusive: true };
