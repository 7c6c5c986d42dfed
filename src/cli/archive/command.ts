import { Command } from 'commander';
import { wholeNumber } from '../arguments.js';
import { findInstances, tokenOption, urlOption } from '../shop-client.js';

interface ArchiveOptions {
  to: string;
  wait: number;
  url?: string;
  token?: string;
}

const MAX_WAIT_SECONDS = 31 * 24 * 3600;

export const archiveCommand = new Command('archive')
  .description('end a sale, save its orders and events, check the files, and only then delete the product')
  .argument('<id>', 'the product')
  .requiredOption('--to <folder>', 'a folder for this sale alone')
  .option(
    '--wait <seconds>',
    'how long to wait for holds and webhooks',
    wholeNumber(0, MAX_WAIT_SECONDS),
    1800,
  )
  .addOption(urlOption)
  .addOption(tokenOption)
  .action(async (id: string, { to, wait, url, token }: ArchiveOptions) => {
    const [shop] = findInstances(url ? [url] : [], token);
    const { archive } = await import('./run.js');
    await archive(shop, id, to, wait);
  });
