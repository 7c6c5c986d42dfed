import type { Instant, Product } from '../rules/model.js';
import { checkFormat } from './format.js';

/** A place in a product's log. It names its commit, so no rollback or re-created product shares it. */
export interface Position {
  commitId: string;
  event: number;
}

/** What every read returns beside its own data, from the same snapshot. */
export interface Head {
  now: Instant;
  product: Product | undefined;
  /** The last event. Its commit's id is the product's version. */
  position: Position;
  /** Tells this product from an earlier one of the same name. */
  origin: string;
  /** How many events have gone out as webhooks. */
  delivered: number;
  /** A key that the last commit left is gone. */
  damaged: boolean;
}

export interface ProductHead extends Head {
  product: Product;
}

export type HeadReply = [now: number, keyCount: number, fields: string[]];

export const NO_PRODUCT: Position = { commitId: '', event: 0 };

export function decodeHead([now, keyCount, fields]: HeadReply): Head {
  const stored: Record<string, string | undefined> = {};
  for (let i = 0; i < fields.length; i += 2) stored[fields[i]!] = fields[i + 1];
  checkFormat(stored.format);
  return {
    now,
    product: stored.state === undefined ? undefined : (JSON.parse(stored.state) as Product),
    position: { commitId: stored.version ?? '', event: Number(stored.eventCount ?? 0) },
    origin: stored.origin ?? '',
    delivered: Number(stored.delivered ?? 0),
    damaged: keyCount !== Number(stored.keyCount ?? 0),
  };
}
