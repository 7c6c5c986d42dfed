import type { Product } from '../../stock/rules/model.js';
import type { ProductMeta } from '../../stock/store/store.js';
import { checkFormat, decodeProduct } from './format.js';

/** Redis's time, how many of the product's keys exist, and the fields of its hash. */
export type MetaReply = [now: number, keyCount: number, fields: string[]];

export function decodeMeta(productId: string, [now, keyCount, fields]: MetaReply): ProductMeta {
  const stored: Record<string, string | undefined> = {};
  for (let i = 0; i < fields.length; i += 2) stored[fields[i]!] = fields[i + 1];
  checkFormat(stored.format);
  const product = tryDecodeProduct(stored.state);
  return {
    productId,
    now,
    product,
    position: { commitId: stored.version ?? '', event: Number(stored.eventCount ?? 0) },
    incarnation: stored.origin ?? '',
    delivered: Number(stored.delivered ?? 0),
    deliveryError: stored.deliveryError ?? null,
    damaged: keyCount !== Number(stored.keyCount ?? 0) || (keyCount > 0 && !product),
  };
}

function tryDecodeProduct(text: string | undefined): Product | undefined {
  try {
    return text === undefined ? undefined : decodeProduct(text);
  } catch {
    return undefined;
  }
}
