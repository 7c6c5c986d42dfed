import { Command, InvalidArgumentError, Option } from 'commander';
import { findInstances, tokenOption, urlOption } from '../shop-client.js';
import { fieldOf, KNOWN_COLUMNS, type Field } from './columns.js';

type TextFlag = 'into' | 'currency' | 'publicMetadata' | 'encoding' | 'timezone' | 'url' | 'token';
type Switch = 'update' | 'reopen' | 'dryRun' | 'ignoreUnknown';

export interface ImportOptions extends Partial<Record<TextFlag, string> & Record<Switch, boolean>> {
  column?: { field: Field; title: string }[];
  ignore?: string[];
  dateOrder?: 'dmy' | 'mdy';
  decimalMark?: 'point' | 'comma';
}

function addColumn(flag: string, earlier: ImportOptions['column'] = []): ImportOptions['column'] {
  const [, name = '', title = ''] = /^(.+?)=(.+)$/s.exec(flag) ?? [];
  const field = fieldOf(name.trim());
  if (!field) throw new InvalidArgumentError(`Give NAME=TITLE. ${KNOWN_COLUMNS}`);
  return [...earlier, { field, title }];
}

export const importCommand = new Command('import')
  .description('make products from a CSV sheet; it checks every row first, and is safe to repeat')
  .argument('<file>', 'with the columns id and stock, and any of variant, sku, price, currency and the terms')
  .option('--into <id>', 'add the rows to this product as its variants, all or none')
  .option('--update', "apply the sheet's changed terms and prices; stock is never changed")
  .option('--reopen', 'sell again under the names of deleted products')
  .option('--dry-run', 'show what it would do, and change nothing')
  .option('--column <name=title>', 'read a column by another title, such as id=Handle', addColumn)
  .option('--ignore <title>', 'leave a column out', (title, titles: string[] = []) => [...titles, title])
  .option('--ignore-unknown', 'leave out unknown columns, and rows with neither stock nor price')
  .option('--currency <code>', 'of prices that have none in the sheet')
  .option('--public-metadata <keys>', 'the keys of metadata that anyone may see, such as name,image')
  .option('--encoding <name>', 'of a file that is not Unicode, such as windows-1252 or gbk')
  .option('--timezone <zone>', 'of times that have no offset, such as Europe/Berlin')
  .addOption(new Option('--date-order <order>', 'of dates such as 01/02/2027').choices(['dmy', 'mdy']))
  .addOption(new Option('--decimal-mark <mark>', 'of numbers such as 1.250').choices(['point', 'comma']))
  .addOption(urlOption)
  .addOption(tokenOption)
  .action(async (file: string, options: ImportOptions) => {
    const { importSheet } = await import('./run.js');
    await importSheet(file, options, () => findInstances(options.url ? [options.url] : [], options.token)[0]);
  });
