import { Command, Option } from 'commander';
import { wholeNumber } from '../arguments.js';
import { watchForInterruption } from '../interruption.js';
import type { Plan } from './crowd.js';
import { describeReport } from './report.js';
import { findInstances, tokenOption } from '../shop-client.js';

interface LoadOptions {
  requests?: number;
  duration?: number;
  connections: number;
  stock?: number;
  products: number;
  opening?: boolean;
  buyers?: number;
  newConnections?: boolean;
  token?: string;
  json?: boolean;
}

const DEFAULT_REQUESTS = 20_000;
/** Every order's id is kept in memory until the orders are checked. */
const MAX_REQUESTS = 5_000_000;
const MAX_SECONDS = 3600;
const DEFAULT_BUYERS = 2000;
/** Each has a connection, and a machine has about 28,000 ports for connections to one address. So this many need several instances. */
const MAX_BUYERS = 50_000;
const MAX_PRODUCTS = 10_000;

const openingOption = (flags: string, description: string): Option =>
  new Option(flags, description)
    .conflicts(['requests', 'duration', 'connections'])
    .implies({ opening: true });

export const loadCommand = new Command('load')
  .description('sell a rehearsal product to a crowd, then check every order; exit 1 on a difference')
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
    'units on sale in all (default: half the requests; enough with --duration alone; a tenth of the buyers)',
    wholeNumber(1, 1e9),
  )
  .option(
    '--products <count>',
    'spread the crowd and the stock over this many',
    wholeNumber(1, MAX_PRODUCTS),
    1,
  )
  .addOption(openingOption('--opening', 'every buyer arrives at startsAt, whatever the answers'))
  .addOption(
    openingOption(
      '--buyers <count>',
      `at the opening, each on a connection (default: ${DEFAULT_BUYERS})`,
    ).argParser(wholeNumber(1, MAX_BUYERS)),
  )
  .addOption(openingOption('--new-connections', 'buyers connect at the opening, not beforehand'))
  .addOption(tokenOption)
  .option('--json', 'print the report as JSON')
  .action(load);

async function load(urls: string[], options: LoadOptions): Promise<void> {
  const instances = findInstances(urls, options.token);
  const plan = options.opening ? openingPlan(options) : steadyPlan(options, instances.length);
  const { runLoad } = await import('./run.js');
  const report = await runLoad(instances, plan, watchForInterruption());
  console.log(options.json ? JSON.stringify(report, null, 2) : describeReport(report));
  if (!report.ok) process.exitCode = 1;
}

function steadyPlan(options: LoadOptions, instances: number): Plan {
  const count = options.requests ?? (options.duration ? undefined : DEFAULT_REQUESTS);
  const requests = count ?? MAX_REQUESTS;
  return {
    requests,
    seconds: options.duration ?? MAX_SECONDS,
    connections: Math.min(Math.max(options.connections, instances), requests),
    stock: options.stock ?? (count ? Math.ceil(count / 2) : MAX_REQUESTS),
    products: options.products,
  };
}

function openingPlan({ buyers = DEFAULT_BUYERS, stock, products, newConnections }: LoadOptions): Plan {
  return {
    requests: buyers,
    seconds: MAX_SECONDS,
    connections: buyers,
    stock: stock ?? Math.ceil(buyers / 10),
    products,
    opening: true,
    newConnections,
  };
}
