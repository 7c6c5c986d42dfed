import { randomInt } from 'node:crypto';
import { resolve } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { measureConnections } from './measures/connections.js';
import { measureResume } from './measures/resume.js';
import { measureRolling } from './measures/rolling.js';
import { measureSoak } from './measures/soak.js';
import { CONTROLS } from './postgres-topologies.js';
import { print, type Report } from './report.js';
import { runFaults } from './run.js';
import { onStage, type Stage } from './stage.js';
import { direct, TOPOLOGIES } from './topologies.js';

const from = (least: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number, ${least} or more.`);
};

const program = new Command('npm run chaos --').description(
  'Starts real servers and two instances on loopback ports, loads them, and checks every answer.',
);

function withCrowd(name: string, description: string, isDefault = false) {
  return program
    .command(name, { isDefault })
    .description(description)
    .option('--seed <number>', "fixes the faults' order and lengths, but no timing", from(0), randomInt(1e6))
    .option('--clients <number>', 'clients that buy at once', from(1), 32)
    .option('--pause-ms <number>', "a client's mean pause between visits", from(0), 0);
}

function measuring<Options>(measure: (stage: Stage, options: Options) => Promise<Report>) {
  return async (options: Options) => print(await onStage(direct, {}, (stage) => measure(stage, options)));
}

withCrowd('faults', 'inject faults (the default; see `faults --help`)', true)
  .addOption(
    new Option('--topology <names...>', 'the servers to run on')
      .choices([...Object.keys({ ...TOPOLOGIES, ...CONTROLS }), 'all'])
      .default(['single']),
  )
  .option('--duration <seconds>', 'for each topology; every fault runs at least once', from(0), 60)
  .option('--fault <names...>', 'only these faults')
  .option('--min-replicas <number>', 'sets REDIS_MIN_REPLICAS; 0 is a control that must fail', from(0))
  .option('--service <main.js>', 'run another build than dist/', (path) => resolve(path))
  .action(async (options) => print(await runFaults(options)));

withCrowd('resume', 'time the first sales after Redis comes back and after the lock holder is killed')
  .option('--times <number>', 'of each', from(1), 10)
  .action(measuring(measureResume));

withCrowd('rolling', 'restart both instances in turn behind nginx, and count failed requests')
  .option('--times <number>', 'rounds', from(1), 5)
  .action(measuring(measureRolling));

withCrowd('soak', "watch the instances' memory over a run of sales")
  .option('--duration <seconds>', 'in all', from(1), 600)
  .action(measuring(measureSoak));

program
  .command('connections')
  .description('open thousands of connections at once, and count unanswered requests')
  .option('--connections <number>', 'in all', from(2), 5000)
  .option('--duration <seconds>', 'on two instances, and again on one', from(1), 30)
  .action(measuring(measureConnections));

// Exiting ends every child, frozen ones too.
process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));
await program.parseAsync();
