export interface Plan {
  /** The dist folder of another build, which then runs beside this one. */
  against?: string;
  rounds: number;
  /** The measured part of one run. */
  seconds: number;
  /** How many orders the large product gets. */
  orders: number;
  /** How many finished products are stored. */
  finished: number;
  /** How long the instances of the `idle` section are left alone. */
  idleSeconds: number;
  /** How long the entrants wait after the draw. Within four minutes, each checks its entry once. */
  watchSeconds: number;
  /** How long the soak on PostgreSQL lasts. */
  soakSeconds: number;
  /** Where to write the chart, if anywhere. */
  chart?: string;
}

/** Set once, from the command line, for every section. */
export const selection = {
  /** On two cores, the compiler is still at work on a peer after one run. */
  warmUps: 2,
  /** Only contenders whose names match are run. */
  only: /./,
};

export const isSelected = (name: string): boolean => selection.only.test(name);

/**
 * Runs everyone to warm up and then once a round, so that a slow minute of the machine falls on
 * all alike. Every other round goes backwards, so that nobody always follows the same neighbour.
 */
export async function interleave<Entrant extends { name: string }, Result>(
  all: Entrant[],
  rounds: number,
  run: (entrant: Entrant) => Promise<Result>,
): Promise<Map<Entrant, Result[]>> {
  const entrants = all.filter(({ name }) => isSelected(name));
  const results = new Map(entrants.map((entrant) => [entrant, [] as Result[]]));
  for (let round = 1 - selection.warmUps; round <= rounds; round++) {
    console.error(round < 1 ? 'Warming up' : `Round ${round} of ${rounds}`);
    for (const entrant of round % 2 === 0 ? entrants : entrants.toReversed()) {
      const result = await run(entrant);
      if (round > 0) results.get(entrant)!.push(result);
    }
  }
  return results;
}
