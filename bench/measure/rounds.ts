export interface Plan {
  rounds: number;
  /** The measured part of one run. */
  seconds: number;
  /** How many orders the large product gets. */
  orders: number;
  /** Where to write the chart, if anywhere. */
  chart?: string;
}

/** On two cores, the compiler is still at work on the service after one run. */
const WARM_UPS = 2;

/**
 * Runs everyone to warm up and then once a round, so that a slow minute of the machine falls on
 * all alike. Every other round goes backwards, so that nobody always follows the same neighbour.
 */
export async function interleave<Entrant, Result>(
  entrants: Entrant[],
  rounds: number,
  run: (entrant: Entrant) => Promise<Result>,
): Promise<Map<Entrant, Result[]>> {
  const results = new Map(entrants.map((entrant) => [entrant, [] as Result[]]));
  for (let round = 1 - WARM_UPS; round <= rounds; round++) {
    console.error(round < 1 ? 'Warming up' : `Round ${round} of ${rounds}`);
    for (const entrant of round % 2 === 0 ? entrants : entrants.toReversed()) {
      const result = await run(entrant);
      if (round > 0) results.get(entrant)!.push(result);
    }
  }
  return results;
}
