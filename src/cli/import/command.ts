import { Command, Option } from 'commander';
import type { ImportOptions } from './run.js';
import { findInstances, tokenOption, urlOption } from '../target.js';

export const importCommand = new Command('import')
  .description('make products from a CSV sheet; it checks every row first, and is safe to repeat')
  .argument('<file>', 'with the columns id and stock, and any of variant, price, currency and the terms')
  .option('--dry-run', 'show what it would do, and change nothing')
  .option('--timezone <zone>', 'of times that have no offset, such as Europe/Berlin')
  .addOption(new Option('--date-order <order>', 'of dates such as 01/02/2027').choices(['dmy', 'mdy']))
  .addOption(new Option('--decimal-mark <mark>', 'of numbers such as 1.250').choices(['point', 'comma']))
  .option('--ignore <column>', 'leave a column out; give it once for each', (name, names: string[] = []) => [
    ...names,
    name,
  ])
  .addOption(urlOption)
  .addOption(tokenOption)
  .action(async (file: string, options: ImportOptions & { url?: string; token?: string }) => {
    const { readProducts, importProducts } = await import('./run.js');
    const products = await readProducts(file, options);
    const [shop] = findInstances(options.url ? [options.url] : [], options.token);
    await importProducts(shop, products, options.dryRun ?? false);
  });
