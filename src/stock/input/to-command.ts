// Turns checked input into the commands of the rules.
import { randomBytes } from 'node:crypto';
import { invalidRequest } from '../../contract/errors.js';
import type { Metadata } from '../../contract/views.js';
import { readDto, readId, readNewId } from './read-dto.js';
import { BasketDto, FullPurchaseDto, PurchaseDto } from './inputs.js';
import type { CreateProductDto, EntryDto, ItemDto, RefundDto, TermsDto, UpdateProductDto } from './inputs.js';
import { randomId } from '../random-id.js';
import type { Applicant, Buy, Create, Enter, Line, Refund, Update } from '../rules/commands.js';
import type { Definition, Terms } from '../rules/model.js';

const SEED_BYTES = 32;
const QUANTITY_WITH_ITEMS = 'With items, leave quantity out: it is their sum.';

export interface CheckedPurchase extends PurchaseDto {
  items?: Line[];
  metadata?: Metadata;
}

/** Each field of a DTO costs time, so a purchase is checked only for the optional parts that it has. */
export function readPurchase(fields: Record<string, unknown>): CheckedPurchase {
  if (Object.keys(fields).every((name) => name === 'productId' || name === 'quantity' || name === 'buyerId'))
    return readDto(PurchaseDto, fields);
  const { variantId, items, ...purchase } = readDto(FullPurchaseDto, fields);
  return { ...purchase, items: readBasket({ variantId, items }, purchase.quantity) };
}

/** The lines that `variantId` or `items` name, if either is given. */
export function readBasket(
  { variantId, items }: Record<string, unknown>,
  quantity: number,
): Line[] | undefined {
  if (items === undefined)
    return variantId === undefined ? undefined : [{ variantId: readId('variantId', variantId), quantity }];
  if (variantId !== undefined) throw invalidRequest('Give variantId or items, not both.');
  const lines = linesOf(readDto(BasketDto, { items }).items);
  if (quantity !== 1 && quantity !== sumOf(lines)) throw invalidRequest(QUANTITY_WITH_ITEMS);
  return lines;
}

export function buyCommand(
  { quantity, items, buyerId, metadata }: Omit<CheckedPurchase, 'productId'>,
  { byShop, claims, withoutToken }: Applicant = {},
  key?: string,
): Buy {
  return {
    type: 'buy',
    quantity,
    items,
    buyerId: buyerId ?? null,
    metadata,
    byShop,
    claims,
    withoutToken,
    key,
    nonce: randomId(),
  };
}

export function enterCommand({ buyerId, variantId, quantity }: EntryDto, applicant: Applicant): Enter {
  if (buyerId === undefined) throw invalidRequest('buyerId is required.');
  return {
    type: 'enter',
    buyerId: readNewId('buyerId', buyerId),
    variantId: variantId ?? null,
    quantity,
    ...applicant,
  };
}

/** Only a refund that names units keeps its key. Any other is safe to repeat without one. */
export function refundCommand(
  orderId: string,
  { quantity, items, restock }: RefundDto,
  key: string | undefined,
): Refund {
  if (items && quantity !== undefined && quantity !== sumOf(items)) throw invalidRequest(QUANTITY_WITH_ITEMS);
  if (items) return { type: 'refund', orderId, items: linesOf(items), restock, key };
  return { type: 'refund', orderId, quantity, restock, key: quantity === undefined ? undefined : key };
}

export function createCommand(body: CreateProductDto): Create {
  const { stock, variants } = body;
  if (stock === undefined && !variants) throw invalidRequest('stock is required.');
  if (body.draw && body.waitingList === false)
    throw invalidRequest('A draw includes a waiting list, so waitingList cannot be false.');
  const {
    perBuyerLimit = null,
    holdSeconds = null,
    startsAt = null,
    endsAt = null,
    ...others
  } = termsOf(body);
  const definition: Definition = {
    stock: stock ?? variants!.reduce((sum, variant) => sum + variant.stock, 0),
    perBuyerLimit,
    holdSeconds,
    startsAt,
    endsAt,
    ...Object.fromEntries(
      Object.entries(others).filter(([, value]) => value !== undefined && value !== null),
    ),
  };
  if (variants) {
    const twice = variants.find(({ id }, i) => variants.findIndex((other) => other.id === id) !== i);
    if (twice) throw invalidRequest(`variants has ${JSON.stringify(twice.id)} twice.`);
    definition.variants = variants.map(({ id, stock, price }) => ({
      id: readNewId("A variant's id", id),
      stock,
      price: price ?? null,
    }));
    definition.capped = stock !== undefined;
  }
  if (body.draw) definition.draw = true;
  else if (body.waitingList) definition.waitingList = true;
  return {
    type: 'create',
    definition,
    seed: body.draw ? randomBytes(SEED_BYTES).toString('hex') : undefined,
  };
}

export function updateCommand(body: UpdateProductDto): Update {
  return {
    type: 'update',
    settings: { paused: body.paused === null ? false : body.paused, ...termsOf(body) },
  };
}

/** Undefined leaves a term as it is, and null clears it. */
function termsOf({
  perBuyerLimit,
  holdSeconds,
  startsAt,
  endsAt,
  price,
  currency,
  metadata,
  requires,
}: TermsDto): Partial<Terms> {
  return {
    perBuyerLimit,
    holdSeconds,
    startsAt: startsAt && startsAt.getTime(),
    endsAt: endsAt && endsAt.getTime(),
    price,
    currency,
    metadata,
    requires: requires && {
      claim: requires.claim,
      value: requires.value,
      until: requires.until?.getTime() ?? null,
    },
  };
}

/** Lines that name the same variant become one. */
function linesOf(items: ItemDto[]): Line[] {
  const quantities = new Map<string, number>();
  for (const { variantId, quantity } of items)
    quantities.set(variantId, (quantities.get(variantId) ?? 0) + quantity);
  return [...quantities].map(([variantId, quantity]) => ({ variantId, quantity }));
}

function sumOf(items: ItemDto[]): number {
  return items.reduce((sum, { quantity }) => sum + quantity, 0);
}
