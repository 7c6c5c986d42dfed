import { setTimeout as sleep } from 'node:timers/promises';
import { RedisServer } from '../../test/support/redis-server.js';
import { Crowds } from '../measure/crowds.js';
import { figure, median, printTable, spread } from '../measure/figures.js';
import type { Plan } from '../measure/rounds.js';
import { withServers, type Keep } from '../measure/teardown.js';
import type { Contender } from '../sales/contender.js';
import { entrants } from '../sales/entrants.js';
import { DURABLE_AND_STEADY } from './http.js';

type Run = Record<'first' | 'warm' | 'ratio', number>;

const CONNECTIONS = [200, 2000];
const HEAD = ['Contender', 'New connections', 'Orders in the first second', 'When warm', 'Ratio'];
const WARMING_SECONDS = 3;

/** One second of selling as the instance stands, and then the same second twice when it is warm. */
async function compare(crowds: Crowds, instance: Contender, connections: number): Promise<Run> {
  const second = () => crowds.rate(instance, 1, connections);
  const first = await second();
  await crowds.rate(instance, WARMING_SECONDS);
  const warm = ((await second()) + (await second())) / 2;
  return { first, warm, ratio: first / warm };
}

function row(name: string, connections: number, runs: Run[]): string[] {
  return [name, figure(connections), spread(runs, 'first'), spread(runs, 'warm'), spread(runs, 'ratio')];
}

/** The crowd's own code must be compiled before it measures anyone else's. */
async function startWarmCrowd(redis: RedisServer, keep: Keep): Promise<Crowds> {
  const crowds = await keep(Crowds.start());
  await withServers(async (keepOne) => crowds.rate(await entrants(redis)[0]!.start(keepOne, 1), 2, 2000));
  return crowds;
}

/** One instance that has just become ready. */
export async function firstSecond({ rounds, against }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const crowds = await startWarmCrowd(redis, keep);
  const rows: string[][] = [];
  for (const entrant of entrants(redis, against)) {
    for (const connections of CONNECTIONS) {
      console.error(`${entrant.name}, ${connections} connections`);
      const runs: Run[] = [];
      const readySeconds: number[] = [];
      while (runs.length < rounds) {
        await withServers(async (keepOne) => {
          const start = performance.now();
          const instance = await entrant.start(keepOne, 1);
          readySeconds.push((performance.now() - start) / 1000);
          runs.push(await compare(crowds, instance, connections));
        });
      }
      rows.push([...row(entrant.name, connections, runs), figure(median(readySeconds))]);
    }
  }
  printTable('The first second of a new instance', [...HEAD, 'Seconds to ready'], rows);
}

/** Instances that became ready and then had no request. They all wait together, so this takes one wait. */
export async function idle({ rounds, idleSeconds, against }: Plan, keep: Keep): Promise<void> {
  const redis = await keep(RedisServer.start(DURABLE_AND_STEADY));
  const groups = [];
  for (const entrant of entrants(redis, against)) {
    for (const connections of CONNECTIONS) {
      const instances: Contender[] = [];
      while (instances.length < rounds) instances.push(await entrant.start(keep, 1));
      groups.push({ name: entrant.name, connections, instances });
    }
  }
  console.error(`Waiting ${idleSeconds} s`);
  await sleep(idleSeconds * 1000);

  const crowds = await startWarmCrowd(redis, keep);
  const rows: string[][] = [];
  for (const { name, connections, instances } of groups) {
    const runs: Run[] = [];
    for (const instance of instances) runs.push(await compare(crowds, instance, connections));
    rows.push(row(name, connections, runs));
  }
  printTable(`The first second after ${idleSeconds} idle seconds`, HEAD, rows);
}
