interface Stoppable {
  stop(): Promise<unknown>;
}

export type Keep = <Server extends Stoppable>(starting: Promise<Server>) => Promise<Server>;

/** Runs `work`, and then stops, last first, every server that it passed through `keep`. */
export async function withServers<Result>(work: (keep: Keep) => Promise<Result>): Promise<Result> {
  const servers: Stoppable[] = [];
  try {
    return await work(async (starting) => {
      const server = await starting;
      servers.unshift(server);
      return server;
    });
  } finally {
    for (const server of servers) await server.stop();
  }
}
