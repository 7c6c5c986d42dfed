// What a watching buyer learns from the answers that a shared cache can serve.
import { SeckillError } from '../contract/errors.js';
import type { PurchaseInput } from '../contract/inputs.js';
import type { EntryView, ProductView, SaleState, VariantView } from '../contract/views.js';
import type { CallOptions } from './options.js';
import { hex } from './request.js';
import type { SeckillClient } from './seckill-client.js';

/** A product and the server's clock. Its client has no token, since no cache may answer a request that has one. */
export class PublicView {
  #product: ProductView | null = null;
  /** The server's time less `performance.now()`. */
  #clockOffset = -Infinity;

  constructor(
    private readonly client: SeckillClient,
    private readonly productId: string,
    private readonly variantIds: string[] | undefined,
  ) {}

  /** A cached answer says `scheduled` for a moment too long, which would put a page behind a script. */
  get product(): ProductView | null {
    const opened = <View extends { state: SaleState }>(
      view: View,
      at: string | null | undefined,
      units: number,
    ): View =>
      view.state === 'scheduled' && this.msUntil(at) === 0
        ? { ...view, state: units > 0 ? 'open' : 'sold_out' }
        : view;
    const product = this.#product;
    if (!product) return null;
    const variants = product.variants?.map((variant) => opened(variant, variant.opensAt, variant.remaining));
    return { ...opened(product, product.startsAt, product.remaining ?? product.available), variants };
  }

  msUntil(time: string | null | undefined): number | null {
    return time ? Math.max(0, Math.ceil(Date.parse(time) - this.#clockOffset - performance.now())) : null;
  }

  async read(call: CallOptions): Promise<void> {
    const [product] = (await this.client.getAvailability([this.productId], call)).items;
    if (!product) {
      this.#product = null;
      throw new SeckillError('unknown_product', 'There is no such product.');
    }
    // Every answer is older than it says, by its time in a cache and on the way, so the youngest is the best.
    this.#clockOffset = Math.max(this.#clockOffset, Date.parse(product.serverTime) - performance.now());
    // Sorted, the same ids make the same URL for every buyer.
    const ids = this.variantIds && [...this.variantIds].sort();
    if (product.variantCount && !product.variants) {
      product.variants = [];
      for await (const variant of this.client.iterateVariants(this.productId, { ids }, call))
        product.variants.push(variant);
    }
    product.variants &&= product.variants.filter(({ id }) => ids?.includes(id) ?? true);
    this.#product = product;
  }
}

function variantOf(
  product: ProductView | null,
  id: string | null | undefined,
): VariantView | ProductView | null | undefined {
  return product?.variants ? product.variants.find((variant) => variant.id === id) : product;
}

/** What the choice costs at the prices that are shown, if they are. */
export function amountOf(
  product: ProductView | null,
  { variantId, quantity, items }: Pick<PurchaseInput, 'variantId' | 'quantity' | 'items'>,
): number | undefined {
  let amount = 0;
  for (const line of items ?? [{ variantId, quantity }])
    amount += (variantOf(product, line.variantId)?.price ?? NaN) * (line.quantity ?? 1);
  return Number.isSafeInteger(amount) ? amount : undefined;
}

/** False if the public answer shows that the list has not reached the entry. */
export function mayHaveWon(product: ProductView, { variantId, rank = '' }: EntryView): boolean {
  const list = variantOf(product, variantId);
  return !list || (list.servedTo !== undefined && rank <= list.servedTo);
}

/** The rank follows from the revealed seed, so those who lose a draw need not ask. It takes an HTTPS page. */
export async function drawRank({ draw }: ProductView, buyerId: string): Promise<string | undefined> {
  if (!draw?.seed || !crypto.subtle) return undefined;
  const utf8 = new TextEncoder();
  const algorithm = { name: 'HMAC', hash: 'SHA-256' };
  const key = await crypto.subtle.importKey('raw', utf8.encode(draw.seed), algorithm, false, ['sign']);
  return hex(new Uint8Array(await crypto.subtle.sign('HMAC', key, utf8.encode(buyerId)), 0, 8));
}
