import { MAX_PAGE } from '../../http/page.js';
import { Script } from '../../redis/script.js';
import { afterBuyer, decodeBuyerOrder, encodeBuyerOrder } from '../store/format.js';
import { decodeHead, type HeadReply } from '../store/head.js';
import { fingerprint } from './ledger.js';
import type { AuditContext } from './order-check.js';

type Reply = [HeadReply, entries: string[], totals: (string | null)[]];
const BUYER_TOTALS = new Script<Reply>(new URL('../store/lua/buyer-totals.lua', import.meta.url));

/** Compares each buyer's total with their orders, one buyer at a time. Returns how many it checked. */
export async function checkBuyers(context: AuditContext): Promise<number> {
  const { redis, keys, replay, findings } = context;
  let buyer = { id: '', numbers: [] as number[], total: 0 };
  let checked = 0;
  const close = (): void => {
    if (buyer.numbers.length === 0) return;
    const units = buyer.numbers.reduce((sum, number) => sum + replay.ledger.unitsKeptBy(number), 0);
    findings.compare('buyer', `The total of buyer ${JSON.stringify(buyer.id)}`, buyer.total, units);
    checked++;
  };

  for (let from: string | undefined = '-'; from !== undefined;) {
    const [head, entries, totals]: Reply = await BUYER_TOTALS.run(redis.client, keys.all, [
      from,
      MAX_PAGE,
      buyer.id,
    ]).catch((error: unknown) => Promise.reject(redis.unavailable(error)));
    await replay.advanceTo(decodeHead(head));
    // A buyer whose orders span pages is judged in the snapshot that ends them.
    buyer.total = Number(totals[0]);
    entries.map(decodeBuyerOrder).forEach(({ buyerId, number }, i) => {
      if (buyerId !== buyer.id) {
        close();
        buyer = { id: buyerId, numbers: [], total: Number(totals[i + 1]) };
      }
      if (replay.ledger.entry(number)?.buyer === fingerprint(buyerId)) buyer.numbers.push(number);
      else
        findings.add(
          'buyer',
          `Buyer ${JSON.stringify(buyerId)} is listed with order number ${number}, which no event gives them.`,
        );
    });
    from = entries.length < MAX_PAGE ? undefined : `(${entries.at(-1)}`;
  }
  close();

  // Buyers who came meanwhile also leave the counts apart, so this is a reason to look and no finding.
  const [, stored] = await redis.look<[number]>(keys, ['HLEN', keys.buyers]);
  if (stored !== checked) await findTotalsWithoutOrders(context);
  return checked;
}

async function findTotalsWithoutOrders({ redis, keys, findings }: AuditContext): Promise<void> {
  let cursor = '0';
  do {
    const [, [next, pairs]] = await redis.look<[[string, string[]]]>(keys, [
      'HSCAN',
      keys.buyers,
      cursor,
      'COUNT',
      500,
    ]);
    const buyerIds = pairs.filter((_, i) => i % 2 === 0);
    const [, ...counts] = await redis.look<number[]>(
      keys,
      ...buyerIds.map((id): [string, string, string, string] => [
        'ZLEXCOUNT',
        keys.buyerOrders,
        `(${encodeBuyerOrder(id, 0)}`,
        afterBuyer(id),
      ]),
    );
    buyerIds.forEach((id, i) => {
      if (counts[i] === 0)
        findings.add('buyer', `Buyer ${JSON.stringify(id)} has a total, but no order is listed for them.`);
    });
    cursor = next;
  } while (cursor !== '0');
}
