import { Command } from 'commander';
import { wholeNumber } from './arguments.js';
import { watchForInterruption } from './interruption.js';
import { describeReport } from './load/report.js';
import { findInstances, tokenOption } from './target.js';

interface LoadOptions {
  requests?: number;
  duration?: number;
  connections: number;
  stock?: number;
  token?: string;
  json?: boolean;
}

const DEFAULT_REQUESTS = 20_000;
/** Every order's id is kept in memory until the books are checked. */
const MAX_REQUESTS = 5_000_000;
const MAX_SECONDS = 3600;

export const loadCommand = new Command('load')
  .description('sell a throwaway product to a crowd, then check the books; exit 1 if they are wrong')
  .argument('[url...]', "the instances (default: the running demo's, else HOST and PORT)")
  .option(
    '-a, --requests <count>',
    `purchases to try (default: ${DEFAULT_REQUESTS})`,
    wholeNumber(1, MAX_REQUESTS),
  )
  .option('-d, --duration <seconds>', 'keep trying for this long instead', wholeNumber(1, MAX_SECONDS))
  .option('-c, --connections <count>', 'shared among the instances', wholeNumber(1, 10_000), 100)
  .option(
    '--stock <units>',
    'units on sale (default: half the requests; with --duration alone, enough)',
    wholeNumber(1, 1e9),
  )
  .addOption(tokenOption)
  .option('--json', 'print the report as JSON')
  .action(load);

async function load(urls: string[], options: LoadOptions): Promise<void> {
  const instances = findInstances(urls, options.token);
  const count = options.requests ?? (options.duration ? undefined : DEFAULT_REQUESTS);
  const requests = count ?? MAX_REQUESTS;
  const plan = {
    requests,
    seconds: options.duration ?? MAX_SECONDS,
    connections: Math.min(Math.max(options.connections, instances.length), requests),
    stock: options.stock ?? (count ? Math.ceil(count / 2) : MAX_REQUESTS),
  };

  const { runLoad } = await import('./load/run.js');
  const report = await runLoad(instances, plan, watchForInterruption());
  console.log(options.json ? JSON.stringify(report, null, 2) : describeReport(report));
  if (!report.ok) process.exitCode = 1;
}
