import pMap from 'p-map';
import { SeckillError, type SeckillClient } from '../../client/index.js';
import { CreateProductDto } from '../../stock/input/inputs.js';
import { readDto } from '../../stock/input/read-dto.js';
import { createCommand } from '../../stock/input/to-command.js';
import { faultOfCreate } from '../../stock/rules/product-changes.js';
import { explain, isUnknownProduct } from '../shop-client.js';
import { counted, figure } from '../wording.js';
import type { ImportOptions } from './command.js';
import { applied, differences, levelsOf, levelsOfView, PRODUCT, requestOf, type Levels } from './levels.js';
import { productsOf, type SheetProduct } from './products.js';
import { readSheet } from './sheet.js';
import { zoneOf } from './times.js';

/** `changed` was made with the sheet's terms, and has been changed since. `differs` was made with others. */
type Verdict = 'create' | 'update' | 'exists' | 'changed' | 'differs';
type Step = { id: string; label: string; verdict: Verdict; details: string[]; request: object };

const AT_ONCE = { concurrency: 16 };
const CONFLICT = `Nothing was changed. Correct the sheet, or add --update to apply its terms and prices.
No import changes stock, a draw or a variant's group.`;

/** Shows what it will do, and does it unless a stored product differs from its rows. */
export async function importSheet(
  file: string,
  options: ImportOptions,
  connect: () => SeckillClient,
): Promise<void> {
  if (options.timezone !== undefined && !zoneOf(options.timezone))
    throw new Error('--timezone must be a zone such as Europe/Berlin or UTC, or an offset such as +08:00.');
  const campaign = options.into === undefined ? undefined : await readStored(connect(), options.into);
  if (options.into !== undefined && !campaign)
    throw new Error(`There is no product ${options.into}. Make it first, by a PUT with "variants": [].`);
  const currency = options.currency ?? (campaign?.get(PRODUCT)!.currency as string | undefined);
  const products = productsOf(await readSheet(file, { ...options, currency }), options, campaign);

  const shop = connect();
  // Anyone may read a product, so this is what tries the token.
  await shop.listProducts({ limit: 1 });
  const steps = await pMap(products, (product) => plan(shop, product, options), AT_ONCE);
  for (const { verdict, label, details } of steps)
    console.log([`${verdict.padEnd(8)} ${label}`, ...details].join('\n           '));
  const count = (name: Verdict): number => steps.filter(({ verdict }) => verdict === name).length;
  if (count('differs') > 0)
    throw new Error(`The sheet differs from ${counted(count('differs'), 'stored product')}. ${CONFLICT}`);
  const made =
    counted(count('create'), 'product') +
    (count('update') > 0 ? ` and ${counted(count('update'), 'update')}` : '');
  const summary = `${made}; ${figure(count('exists') + count('changed'))} already there.`;
  if (options.dryRun) return console.log(`Would make ${summary} Nothing was changed.`);

  const failures: string[] = [];
  let stopped = false;
  const send = async ({ id, verdict, request }: Step): Promise<void> => {
    try {
      if (verdict === 'create' && !stopped)
        await shop.createProduct(id, { ...request, reopen: options.reopen });
      if (verdict === 'update' && !stopped) await shop.updateProduct(id, request);
    } catch (error) {
      const isDeleted = error instanceof SeckillError && error.code === 'product_deleted';
      stopped ||= !isDeleted;
      failures.push(
        `${id}: ${isDeleted ? 'it was deleted. Remove its rows, or add --reopen.' : explain(error)}`,
      );
    }
  };
  await pMap(steps, send, AT_ONCE);
  if (failures.length === 0) return console.log(`Made ${summary}`);
  const rest = campaign ? 'A campaign goes in all or none.' : 'Other products may have been made or updated.';
  throw new Error(`${failures.join('\n')}\n${rest} It is safe to run this again.`);
}

async function readStored(shop: SeckillClient, id: string): Promise<Levels | undefined> {
  return await shop.getProduct(id).then(levelsOfView, (error: unknown) => {
    if (!isUnknownProduct(error)) throw error;
    return undefined;
  });
}

async function plan(
  shop: SeckillClient,
  { id, row, levels }: SheetProduct,
  options: ImportOptions,
): Promise<Step> {
  const stored = (await readStored(shop, id)) ?? new Map<string, never>();
  const mode = { into: !!options.into, whole: !options.into && !options.update };
  const wanted = applied(levels, stored, mode);
  const found = differences(wanted, stored);
  // Only the service knows what stock a campaign's variant was made with, so it is sent to be checked.
  const request = requestOf(wanted, stored, !options.update);
  const step = {
    id,
    label: row ? `${id} (row ${row})` : id,
    details: found.map(({ text }) => text),
    request,
  };
  if (stored.size > 0 && found.length === 0) return { ...step, verdict: 'exists' };
  if (stored.size > 0 && mode.whole) {
    const { items } = await shop.listEvents(id, { limit: 50 });
    const [first, ...more] = items.flatMap((event) =>
      event.at === items[0]!.at && 'changes' in event ? event.changes : [],
    );
    const made = levelsOf(first!, ...more);
    return {
      ...step,
      verdict: differences(applied(levels, made, mode), made).length > 0 ? 'differs' : 'changed',
    };
  }
  if (found.some(({ kind }) => kind === 'fixed' || (kind === 'term' && !options.update)))
    return { ...step, verdict: 'differs' };
  if (options.update && found.every(({ kind }) => kind === 'stock')) return { ...step, verdict: 'changed' };
  checkAsTheServiceWill(step.label, wanted, stored.size > 0 ? 0 : Date.now());
  return { ...step, verdict: stored.size > 0 ? 'update' : 'create' };
}

/** So that a dry run shows a refusal, and no product is refused after others have been made. */
function checkAsTheServiceWill(label: string, wanted: Levels, now: number): void {
  const request = requestOf(wanted);
  try {
    const fault = faultOfCreate(createCommand(readDto(CreateProductDto, request)), now);
    if (fault) throw new Error(fault.detail);
  } catch (cause) {
    const text = explain(cause).replace(/variants\[(\d+)]/, (_, at: number) => request.variants![at]!.id);
    throw new Error(`${label}: ${text} Nothing was changed.`, { cause });
  }
}
