import { Command } from 'commander';
import { wholeNumber } from '../arguments.js';
import { findInstances, tokenOption, urlOption } from '../shop-client.js';
import type { ArchiveOptions } from './run.js';

const MAX_WAIT_SECONDS = 31 * 24 * 3600;

export const archiveCommand = new Command('archive')
  .description('end a sale, save its orders and events, check the files, and only then delete the product')
  .argument('<id>', 'the product')
  .requiredOption('--to <folder>', 'a folder for this sale alone')
  .option('--keep', 'only save and check: neither end the sale nor delete it')
  .option(
    '--wait <seconds>',
    'how long to wait for holds and webhooks',
    wholeNumber(0, MAX_WAIT_SECONDS),
    1800,
  )
  .addOption(urlOption)
  .addOption(tokenOption)
  .action(
    async (id: string, { url, token, ...options }: ArchiveOptions & { url?: string; token?: string }) => {
      const [shop] = findInstances(url ? [url] : [], token);
      const { archive } = await import('./run.js');
      await archive(shop, id, options);
    },
  );
