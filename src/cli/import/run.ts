import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import type { SeckillClient } from '../../client/index.js';
import { explain, isUnknownProduct } from '../shop-client.js';
import { counted, figure } from '../wording.js';
import type { CellOptions } from './cells.js';
import { Problems } from './problems.js';
import { productsOf, type SheetProduct } from './products.js';
import { readSheet } from './sheet.js';
import { currentTermsOf, differences, originalTermsOf, termsOf } from './terms.js';
import { isZone } from './times.js';

export interface ImportOptions extends CellOptions {
  dryRun?: boolean;
  ignore?: string[];
}

interface Step {
  product: SheetProduct;
  /** `changed` was made with the sheet's terms, and has been changed since. `differs` was made with others. */
  verdict: 'create' | 'exists' | 'changed' | 'differs';
  details: string[];
}

const MAX_FILE_MB = 16;
const REQUESTS_AT_ONCE = 16;

/** Throws with every problem of the sheet. It needs no instance. */
export async function readProducts(file: string, options: ImportOptions): Promise<SheetProduct[]> {
  if (options.timezone !== undefined && !isZone(options.timezone)) {
    throw new Error('--timezone must be a zone such as Europe/Berlin or UTC, or an offset such as +08:00.');
  }
  const maxBytes = MAX_FILE_MB * 2 ** 20;
  const bytes = await buffer(createReadStream(file, { end: maxBytes })).catch((cause: Error) => {
    throw new Error(`Could not read ${file}: ${cause.message}`, { cause });
  });
  if (bytes.length === 0) throw new Error(`${file} is empty.`);
  if (bytes.length > maxBytes) throw new Error(`${file} is over ${MAX_FILE_MB} MB. Split it in two.`);

  const problems = new Problems();
  const products = productsOf(readSheet(bytes, options.ignore ?? [], problems), options, problems);
  problems.throwIfAny();
  if (products.length === 0) throw new Error(`${file} has a header, and no rows under it.`);
  return products;
}

/** Shows what it will do, and makes the missing products unless a stored one differs from its rows. */
export async function importProducts(
  shop: SeckillClient,
  products: SheetProduct[],
  dryRun: boolean,
): Promise<void> {
  // Anyone may read a product, so this is what tries the token.
  await shop.listProducts({ limit: 1 });
  const steps = await mapConcurrently(products, (product) => plan(shop, product));
  console.log(steps.map(describe).join('\n'));

  const conflicts = steps.filter(({ verdict }) => verdict === 'differs').length;
  if (conflicts > 0) {
    throw new Error(
      `The sheet differs from ${counted(conflicts, 'stored product')}. Nothing was changed. ` +
        'An import only makes products: correct those rows, or change or delete those products first.',
    );
  }
  const missing = steps.filter(({ verdict }) => verdict === 'create');
  const rest = `${figure(steps.length - missing.length)} already there`;
  if (dryRun)
    return console.log(`Would make ${counted(missing.length, 'product')}; ${rest}. Nothing was changed.`);

  let made = 0;
  await mapConcurrently(missing, async ({ product: { id, row, input } }) => {
    await shop.createProduct(id, input).catch((cause: unknown) => {
      throw new Error(`Row ${row}: ${explain(cause)}`, { cause });
    });
    made++;
  }).catch((cause: Error) => {
    const progress = `Made ${figure(made)} of ${counted(missing.length, 'product')}. It is safe to run this again.`;
    throw new Error(`${cause.message}\n${progress}`, { cause });
  });
  console.log(`Made ${counted(made, 'product')}; ${rest}.`);
}

async function plan(shop: SeckillClient, product: SheetProduct): Promise<Step> {
  const wanted = termsOf(product.input);
  try {
    const details = differences(wanted, currentTermsOf(await shop.getProduct(product.id)));
    if (details.length === 0) return { product, verdict: 'exists', details };
    const [created] = (await shop.listEvents(product.id, { limit: 1 })).items;
    const madeSo =
      created?.type === 'product.created' &&
      differences(wanted, originalTermsOf(created.changes)).length === 0;
    return { product, verdict: madeSo ? 'changed' : 'differs', details };
  } catch (error) {
    if (!isUnknownProduct(error)) throw error;
    return { product, verdict: 'create', details: [...wanted].map(([name, value]) => `${name}: ${value}`) };
  }
}

function describe({ product: { id, row }, verdict, details }: Step): string {
  const note = {
    create: '',
    exists: '',
    changed: ` (row ${row}) was changed since it was made, and stays so`,
    differs: ` (row ${row})`,
  };
  return [`${verdict.padEnd(8)} ${id}${note[verdict]}`, ...details].join('\n           ');
}

/** After a failure it starts no more, and throws once those under way have ended. */
async function mapConcurrently<Item, Result>(
  items: Item[],
  task: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  const errors: unknown[] = [];
  const queue = items.entries();
  const work = async (): Promise<void> => {
    for (const [index, item] of queue) {
      if (errors.length > 0) return;
      results[index] = await task(item);
    }
  };
  await Promise.all(
    Array.from({ length: REQUESTS_AT_ONCE }, () => work().catch((error) => errors.push(error))),
  );
  if (errors.length > 0) throw errors[0];
  return results;
}
