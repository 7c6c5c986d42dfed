import { Inject, Injectable } from '@nestjs/common';
import pMap from 'p-map';
import { Coalescer, shared } from '../../backends/coalescer.js';
import type { Page, ProductView, VariantView } from '../../contract/views.js';
import { MAX_AVAILABILITY_IDS, type PageQuery, type VariantsQuery } from '../input/inputs.js';
import type { Group } from '../rules/model.js';
import { StockStore, type ProductMeta } from '../store/store.js';
import { listedProductView, publicProductView } from '../views.js';
import { cursorMalformed, cursorOfId, idOfCursor, requireProduct } from './checks.js';

/** In a list of products, one with more variants than this has only their number. */
const MAX_LISTED_VARIANTS = 200;
/** A page of products stops short once it has this many variants. */
const VARIANTS_PER_PAGE = 5000;
const READS_AT_ONCE = 4;

type Read = { meta: ProductMeta; view: ProductView };

/** Reads products and their variants. It never takes the lock. */
@Injectable()
export class ProductQueries {
  private readonly storeReads = new Coalescer<string, ProductMeta>(
    (productIds) => this.store.getProducts(productIds),
    MAX_AVAILABILITY_IDS,
  );
  /** Every storefront polls the same product, so they share reads. */
  private readonly metas = shared((productId) => this.storeReads.add(productId));
  private readonly wholes = shared(async (productId): Promise<Read> => {
    const { meta, variants, groups } = await this.store.getParts(productId);
    const parts = { variants: meta.unsavedVariants ?? inOrder(variants), groups: inOrder(groups) };
    return { meta, view: listedProductView(meta, parts) };
  });

  constructor(@Inject(StockStore) private readonly store: StockStore) {}

  async find(productId: string): Promise<ProductView> {
    const { meta, view } = await this.withVariants(await this.metas(productId), Infinity);
    requireProduct(meta);
    return view;
  }

  /** As anyone may see them, in the order asked for, each once. Unknown ids are left out. */
  async findMany(productIds: string[]): Promise<ProductView[]> {
    const metas = await Promise.all([...new Set(productIds)].map(this.metas));
    return (await this.listed(metas)).map(publicProductView);
  }

  /** In the order in which they were made. The cursor is a place in that order. */
  async variants(
    productId: string,
    { cursor = '0', limit, group, ids }: VariantsQuery,
    isPublic = false,
  ): Promise<Page<VariantView>> {
    if (!/^\d+$/.test(cursor)) throw cursorMalformed();
    const { meta, view } = await this.wholes(productId);
    requireProduct(meta);
    const { variants = [] } = isPublic ? publicProductView(view) : view;
    const wanted = ids && new Set(ids);
    const found = variants
      .slice(Number(cursor))
      .filter(
        (variant) => (wanted?.has(variant.id) ?? true) && (group === undefined || variant.group === group),
      );
    return {
      items: found.slice(0, limit),
      next: found[limit] ? String(variants.indexOf(found[limit])) : null,
    };
  }

  async page(query: PageQuery): Promise<Page<ProductView>> {
    const { items, next } = await this.metaPage(query);
    let room = VARIANTS_PER_PAGE;
    const fitting = items.filter(({ product: { variantCount = 0 } = {} }) => {
      return (room -= variantCount > MAX_LISTED_VARIANTS ? 0 : variantCount) >= 0;
    });
    const isCut = fitting.length < items.length;
    return { items: await this.listed(fitting), next: isCut ? cursorOfId(fitting.at(-1)!.productId) : next };
  }

  /** A page of products in order of id, as the store has them. */
  async metaPage({ cursor, limit }: PageQuery): Promise<Page<ProductMeta>> {
    const { items, next, failure } = await this.store.listProducts(idOfCursor(cursor), limit);
    if (failure) throw failure;
    return { items, next: cursorOfId(next) };
  }

  private async listed(metas: ProductMeta[]): Promise<ProductView[]> {
    const reads = await pMap(metas, (meta) => this.withVariants(meta, MAX_LISTED_VARIANTS), {
      concurrency: READS_AT_ONCE,
    });
    return reads.filter(({ meta }) => meta.product || meta.damaged).map(({ view }) => view);
  }

  /** The variants take a second read, which brings the product again, so that their counters agree. */
  private async withVariants(meta: ProductMeta, most: number): Promise<Read> {
    const { variantCount } = meta.product ?? {};
    if (variantCount === undefined || variantCount > most || meta.damaged)
      return { meta, view: listedProductView(meta) };
    return await this.wholes(meta.productId);
  }
}

function inOrder<Part extends Group>(parts: Part[]): Part[] {
  return parts.sort((a, b) => a.position - b.position);
}
