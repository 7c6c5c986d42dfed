import { Command } from 'commander';
import type { AuditReport } from '../../client/index.js';
import { commandLine, counted } from '../wording.js';
import { findInstances, isUnknownProduct, tokenOption, urlOption, type ShopClient } from '../shop-client.js';

interface AuditOptions {
  url?: string;
  token?: string;
  json?: boolean;
}

type Audit = AuditReport & { productId: string };

export const auditCommand = new Command('audit')
  .description("check a product's counters, orders and events against each other; exit 1 on a finding")
  .argument('[id]', 'the product (default: every one)')
  .addOption(urlOption)
  .addOption(tokenOption)
  .option('--json', 'print the result as JSON')
  .action(audit);

async function audit(id: string | undefined, { url, token, json }: AuditOptions): Promise<void> {
  const [shop] = findInstances(url ? [url] : [], token);
  const products: Audit[] = [];
  for await (const product of id === undefined ? shop.iterateProducts() : [{ id }]) {
    const result = await auditProduct(shop, product.id);
    // One that was deleted since it was listed has nothing to check.
    if (!result) continue;
    products.push(result);
    if (!json) console.log(describeAudit(result));
  }
  if (id !== undefined && products.length === 0) {
    throw new Error(
      `${shop.url} has no product ${JSON.stringify(id)}. Leave out the id to check every one: ${commandLine('audit')}`,
    );
  }

  const ok = products.every((product) => product.ok);
  if (json) console.log(JSON.stringify({ ok, products }, null, 2));
  else if (products.length === 0) console.log(`${shop.url} has no products to check.`);
  else if (!ok) console.log('\nPause each product that failed, and export its orders before changing it.');
  if (!ok) process.exitCode = 1;
}

async function auditProduct(shop: ShopClient, productId: string): Promise<Audit | undefined> {
  try {
    return { productId, ...(await shop.audit(productId)) };
  } catch (error) {
    if (isUnknownProduct(error)) return undefined;
    throw error;
  }
}

export function describeAudit({ productId, ok, problems, problemCount, checked }: Audit): string {
  const { orders, events, buyers } = checked;
  const scope = `${counted(orders, 'order')}, ${counted(events, 'event')} and ${counted(buyers, 'buyer')}`;
  if (ok) return `PASS  ${productId}: ${scope} agree with the counters`;

  const unlisted = problemCount - problems.length;
  return [
    `FAIL  ${productId}: ${counted(problemCount, 'problem')} in ${scope}`,
    ...problems.map(({ code, detail }) => `      ${code}: ${detail}`),
    ...(unlisted > 0 ? [`      and ${unlisted} more`] : []),
  ].join('\n');
}
