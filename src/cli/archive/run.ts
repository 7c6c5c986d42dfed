import { SeckillError, type SeckillClient } from '../../client/index.js';
import { describeAudit } from '../audit/command.js';
import { explain, isUnknownProduct } from '../shop-client.js';
import { counted, table } from '../wording.js';
import { endSale, waitUntilSettled } from './close-sale.js';
import { ArchiveFolder, type Manifest } from './folder.js';
import { stageFiles } from './save.js';

export interface ArchiveOptions {
  to: string;
  /** In seconds. */
  wait: number;
  keep?: boolean;
}

/** A refund or a late payment while the files are written makes them stale, and they are written again. */
const MAX_ROUNDS = 5;

/** The product is deleted only if every step before has passed, and it has had no event since. */
export async function archive(
  shop: SeckillClient,
  productId: string,
  options: ArchiveOptions,
): Promise<void> {
  const { to, wait, keep } = options;
  const folder = new ArchiveFolder(to);
  let outcome = 'Nothing was deleted. It is safe to run this again.';
  try {
    const earlier = await folder.readManifest();
    if (earlier && earlier.productId !== productId)
      throw new Error(`${to} is the archive of ${JSON.stringify(earlier.productId)}. Give another folder.`);
    if (!(await reserve(shop, productId, folder, earlier)))
      return await checkEarlier(productId, folder, earlier);
    if (!keep) await endSale(shop, productId);
    for (let round = 1; round <= MAX_ROUNDS; round++) {
      if (round > 1) console.log('The product changed meanwhile, so it is saved again.');
      if (!keep) await waitUntilSettled(shop, productId, wait);
      const ifLastEvent = await save(shop, productId, folder, keep);
      if (!ifLastEvent) continue;
      if (keep) return console.log(`${productId} stays in the store, as it was.`);
      try {
        await shop.deleteProduct(productId, { force: true, ifLastEvent });
        return console.log(`Deleted ${productId}.`);
      } catch (error) {
        if (error instanceof SeckillError && /^(changed_meanwhile|webhooks_pending)$/.test(error.code))
          continue;
        outcome = 'The archive is complete. Run this again to finish the deletion.';
        throw error;
      }
    }
    throw new Error('The product keeps changing. Let purchases, refunds and payments finish.');
  } catch (cause) {
    throw new Error(`${explain(cause)}\n${outcome}`, { cause });
  }
}

/** Makes sure that the folder can be written and holds no other sale. It is false if the product does not exist. */
async function reserve(
  shop: SeckillClient,
  productId: string,
  folder: ArchiveFolder,
  earlier: Manifest | undefined,
): Promise<boolean> {
  try {
    // The feed knows an event's id only while it has the very log that the event came from.
    const { next } = await shop.listEvents(productId, { cursor: earlier?.lastEventId, limit: 1 });
    await folder.writeManifest(earlier ?? { productId, lastEventId: next, complete: false });
    return true;
  } catch (cause) {
    if (isUnknownProduct(cause)) return false;
    if (!(cause instanceof SeckillError) || cause.code !== 'cursor_invalid') throw cause;
    throw new Error(`${folder.path} is the archive of an earlier sale of this name. Give another folder.`, {
      cause,
    });
  }
}

async function checkEarlier(
  productId: string,
  folder: ArchiveFolder,
  earlier: Manifest | undefined,
): Promise<void> {
  if (!earlier?.complete) {
    throw new Error(
      `There is no product ${JSON.stringify(productId)}, and no complete archive in ${folder.path}.`,
    );
  }
  await folder.check(earlier.files);
  console.log(`${productId} is already deleted, and its archive in ${folder.path} is whole.`);
  if (earlier.kept) throw new Error('It was saved with --keep, so it lacks whatever happened after that.');
}

/** Audits, writes the files and checks them. It gives their last event's id, unless the product changed meanwhile. */
async function save(
  shop: SeckillClient,
  productId: string,
  folder: ArchiveFolder,
  kept?: boolean,
): Promise<string | undefined> {
  const audit = await shop.audit(productId);
  console.log(describeAudit({ productId, ...audit }));
  if (!audit.ok) throw new Error('The audit failed.');

  const product = await shop.getProduct(productId);
  const saved = await stageFiles(shop, product, audit, folder);
  if (!saved) return undefined;
  const { lastEventId, files } = saved;
  const later = await shop.listEvents(productId, { cursor: lastEventId, limit: 1 });
  // A sale that was opened again, or a hold that came before the audit, is for the next round to find.
  if (later.items.length > 0 || (!kept && (product.state !== 'ended' || product.held > 0))) return undefined;

  await folder.publish(Object.keys(files));
  await folder.check(files);
  await folder.writeManifest({ productId, lastEventId, complete: true, kept, product, audit, files });
  console.log(`Saved in ${folder.path}, and read back:`);
  console.log(table(Object.entries(files).map(([name, { records }]) => [name, counted(records, 'record')])));
  return lastEventId;
}
