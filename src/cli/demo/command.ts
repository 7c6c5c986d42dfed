import { Command, Option } from 'commander';
import { portList, wholeNumber } from '../arguments.js';
import type { DemoOptions } from './run.js';

export const demoCommand = new Command('demo')
  .description(
    'run a sale of product001 on two instances, with a Redis of its own; with DEMO=true, on STORE_URL if set',
  )
  .addOption(
    new Option('--store <kind>', 'run a server of this kind, whatever STORE_URL says').choices([
      'redis',
      'postgres',
    ]),
  )
  .option('--stock <units>', 'the units that product001 starts with (default: 100)', wholeNumber(0, 1e9))
  .option('--reset', 'start afresh, without the orders of earlier runs')
  .addOption(
    new Option('--ports <list>', 'one for each instance')
      .argParser(portList)
      .default([8888, 8889], '8888,8889'),
  )
  .action(async (options: DemoOptions) => {
    const { runDemo } = await import('./run.js');
    await runDemo(options);
  });
