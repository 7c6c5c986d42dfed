import { SeckillError, type SeckillClient } from '../../client/index.js';
import { describeAudit } from '../audit/command.js';
import { explain, isUnknownProduct } from '../shop-client.js';
import { counted, table } from '../wording.js';
import { endSale, pendingWork, waitUntilSettled } from './close-sale.js';
import { ArchiveFolder, type Manifest } from './folder.js';
import { stageFiles } from './save.js';

/** A refund or a late payment while the files are written makes them stale, and they are written again. */
const MAX_ROUNDS = 3;

/** The product is deleted only if every step before has passed. */
export async function archive(
  shop: SeckillClient,
  productId: string,
  to: string,
  waitSeconds: number,
): Promise<void> {
  const folder = new ArchiveFolder(to);
  try {
    const earlier = await folder.readManifest();
    if (earlier && earlier.productId !== productId) {
      throw new Error(
        `${to} is the archive of ${JSON.stringify(earlier.productId)}. Give each sale its own folder.`,
      );
    }
    if (!(await reserve(shop, productId, folder, earlier)))
      return await checkEarlier(productId, folder, earlier);
    await endSale(shop, productId);
    for (let round = 1; ; round++) {
      await waitUntilSettled(shop, productId, waitSeconds);
      if (await save(shop, productId, folder)) break;
      if (round === MAX_ROUNDS)
        throw new Error('The product keeps changing. Let refunds and payments finish.');
      console.log('The product changed meanwhile, so it is saved again.');
    }
  } catch (cause) {
    throw new Error(`${explain(cause)}\nNothing was deleted. It is safe to run this again.`, { cause });
  }
  await shop.deleteProduct(productId, { force: true }).catch((cause: unknown) => {
    throw new Error(`${explain(cause)}\nThe archive is complete. Run this again to finish the deletion.`, {
      cause,
    });
  });
  console.log(
    `Deleted ${productId}. Repeating its PUT or its import would now open a new sale, with full stock.`,
  );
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
}

/** Audits, writes the files and checks them. It is false if the product has changed meanwhile. */
async function save(shop: SeckillClient, productId: string, folder: ArchiveFolder): Promise<boolean> {
  const audit = await shop.audit(productId);
  console.log(describeAudit({ productId, ...audit }));
  if (!audit.ok) throw new Error('The audit failed.');

  const saved = await stageFiles(shop, await shop.getProduct(productId), audit, folder);
  if (!saved) return false;
  const { lastEventId, files } = saved;
  const isCurrent = async (): Promise<boolean> =>
    (await shop.listEvents(productId, { cursor: lastEventId, limit: 1 })).items.length === 0;
  const product = await shop.getProduct(productId);
  if ((await pendingWork(shop, product)) || !(await isCurrent())) return false;

  await folder.publish(Object.keys(files));
  await folder.check(files);
  await folder.writeManifest({ productId, lastEventId, complete: true, product, audit, files });
  console.log(`Saved in ${folder.path}, and read back:`);
  console.log(table(Object.entries(files).map(([name, { records }]) => [name, counted(records, 'record')])));
  // Reading a large archive back takes seconds, so the last look at the feed comes after it.
  return await isCurrent();
}
