import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

const given = new Set<number>();

// A port is free only until its server binds it, seconds later. So each jest worker draws from a range of its own.
const RANGES = 4;
const RANGE_SIZE = 5500;
const FIRST_PORT = 10_000 + (Number(process.env.JEST_WORKER_ID ?? 0) % RANGES) * RANGE_SIZE;

/** A free loopback port below the ephemeral range, so that no outgoing connection takes it meanwhile. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(FIRST_PORT, FIRST_PORT + RANGE_SIZE);
    if (given.has(port)) continue;
    given.add(port);
    const free = await new Promise<boolean>((resolve) => {
      const server = createServer().once('error', () => resolve(false));
      server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
    });
    if (free) return port;
  }
}
