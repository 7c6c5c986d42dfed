import { setTimeout as sleep } from 'node:timers/promises';
import type { CrowdOptions } from './crowd.js';
import { Dice } from './dice.js';
import { CONTROLS } from './postgres-topologies.js';
import { progress, type Report } from './report.js';
import { holdSale } from './sale.js';
import { onStage, type Stage, type StageOptions } from './stage.js';
import { CALM, faultTable, tally, type Phase, type Row } from './table.js';
import { TOPOLOGIES } from './topologies.js';

export interface RunOptions extends StageOptions, CrowdOptions {
  topology: string[];
  /** In seconds, for each topology. */
  duration: number;
  fault?: string[];
}

const CALM_MS = 500;

export async function runFaults(options: RunOptions): Promise<Report> {
  const rows: Row[] = [];
  let problems: string[] = [];
  for (const name of options.topology.includes('all') ? Object.keys(TOPOLOGIES) : options.topology) {
    progress(`${name}: starting, with seed ${options.seed}`);
    const run = await onStage(TOPOLOGIES[name] ?? CONTROLS[name]!, options, (stage) =>
      runOn(stage, name, options),
    ).catch((error: Error) => ({ rows: [], problems: [error.message] }));
    progress(`${name}: ${run.problems[0] ?? 'the promise held'}`);
    rows.push(...run.rows);
    problems = problems.concat(run.problems.map((problem) => `${name}: ${problem}`));
  }
  return { table: faultTable(rows), problems };
}

/** Plays every fault once in a shuffled order, and further rounds until the time is up. */
async function runOn(stage: Stage, name: string, options: RunOptions) {
  const { seed, duration, fault: chosen = Object.keys(stage.faults) } = options;
  const unknown = chosen.find((fault) => !Object.hasOwn(stage.faults, fault));
  if (unknown)
    throw new Error(`There is no fault ${unknown}. It has ${Object.keys(stage.faults).join(', ')}.`);

  const phases: Phase[] = [{ fault: CALM, from: 0 }];
  const { history, findings, problems } = await holdSale(stage, options, async (crowd) => {
    const { history } = crowd;
    const order = new Dice(seed, name);
    const deck: string[] = [];
    for (let played = 0; played < chosen.length || history.now() < duration * 1000; played++) {
      if (deck.length === 0) deck.push(...order.shuffled(chosen));
      const fault = deck.pop()!;
      await sleep(CALM_MS);
      progress(
        `${name}: fault ${played + 1}, ${fault}, after ${history.requests.toLocaleString('en')} requests`,
      );
      phases.push({ fault, from: history.now() });
      try {
        await stage.faults[fault]!({ stage, crowd, dice: new Dice(seed, `${name} ${played}`) });
        await crowd.selling('every port');
      } catch (cause) {
        throw new Error(`${fault} did not run its course`, { cause });
      }
    }
  });
  return { rows: tally(phases, history, findings), problems };
}
