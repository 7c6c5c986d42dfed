import { execFileSync } from 'node:child_process';
import { cpus } from 'node:os';
import { resolve } from 'node:path';
import { Argument, InvalidArgumentError, program } from 'commander';
import { selection, type Plan } from './measure/rounds.js';
import { withServers } from './measure/teardown.js';
import { campaign, postgresCampaign } from './sections/campaign.js';
import { compare } from './sections/compare.js';
import { balancer, crowd, fairness } from './sections/crowd.js';
import { draw } from './sections/draw.js';
import { finishedProducts } from './sections/finished-products.js';
import { firstSecond, idle } from './sections/first-second.js';
import { growth } from './sections/growth.js';
import { http } from './sections/http.js';
import { importSheet } from './sections/import.js';
import { killedHolder } from './sections/killed-holder.js';
import { backends, lock } from './sections/lock.js';
import { million } from './sections/million.js';
import { overload } from './sections/overload.js';
import { postgresMillion, postgresSoak } from './sections/postgres-growth.js';
import { postgres, postgresOpening } from './sections/postgres.js';
import { products } from './sections/products.js';
import { reads } from './sections/reads.js';
import { slotMove } from './sections/slot-move.js';
import { cachedReads, entrants } from './sections/watchers.js';
import { webhooks } from './sections/webhooks.js';

const SECTIONS = {
  http,
  reads,
  'cached-reads': cachedReads,
  entrants,
  compare,
  'first-second': firstSecond,
  idle,
  crowd,
  fairness,
  overload,
  balancer,
  products,
  campaign,
  import: importSheet,
  draw,
  'killed-holder': killedHolder,
  'finished-products': finishedProducts,
  webhooks,
  'slot-move': slotMove,
  lock,
  backends,
  growth,
  million,
  postgres,
  'postgres-campaign': postgresCampaign,
  'postgres-opening': postgresOpening,
  'postgres-million': postgresMillion,
  'postgres-soak': postgresSoak,
};
const NAMES = Object.keys(SECTIONS) as (keyof typeof SECTIONS)[];

const whole = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
};

program
  .name('npm run bench --')
  .description('Starts its own servers on loopback, and prints Markdown tables. Progress goes to stderr.')
  .addArgument(new Argument('[sections...]', 'what to run; all of them by default').choices(NAMES))
  .option('--rounds <n>', 'measured runs of each contender', whole(1, 100), 5)
  .option('--warm-ups <n>', 'unmeasured runs before those', whole(0, 10), selection.warmUps)
  .option('--only <pattern>', 'run only the contenders whose names match', (text) => new RegExp(text, 'i'))
  .option('--idle-seconds <n>', 'how long the idle section waits', whole(1, 3600), 600)
  .option('--watch-seconds <n>', 'how long the entrants wait after the draw', whole(10, 3600), 240)
  .option('--soak-seconds <n>', 'how long the postgres-soak section lasts', whole(10, 3600), 600)
  .option('--seconds <n>', 'length of one run', whole(1, 60), 3)
  .option(
    '--orders <n>',
    'orders on the large product, or entries in the large draw',
    whole(10_000, 2_000_000),
    1_000_000,
  )
  .option('--finished <n>', 'finished products to store', whole(1000, 1_000_000), 100_000)
  .option('--against <dist>', 'another build, to measure by turns with this one', (path) => resolve(path))
  .option('--chart <file>', 'write the chart of the http section, as SVG')
  .action(async (asked: typeof NAMES, plan: Plan & Partial<typeof selection>) => {
    selection.warmUps = plan.warmUps!;
    selection.only = plan.only ?? selection.only;
    const redis = /v=(\S+)/.exec(execFileSync('redis-server', ['--version'], { encoding: 'utf8' }))?.[1];
    console.log(
      `${cpus().length} × ${cpus()[0]?.model}, ${process.platform}, Node ${process.versions.node}, Redis ${redis}`,
    );
    for (const name of asked.length > 0 ? asked : NAMES) {
      console.error(`\nSection ${name}`);
      await withServers((keep) => SECTIONS[name](plan, keep));
    }
  });

// An orderly exit ends the servers that were started, frozen ones too.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
await program.parseAsync();
