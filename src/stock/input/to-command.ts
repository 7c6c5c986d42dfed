// Turns checked input into the commands of the rules.
import { randomBytes } from 'node:crypto';
import { invalidRequest } from '../../contract/errors.js';
import type { Attribution } from '../../contract/inputs.js';
import { mapTerms } from '../../contract/terms.js';
import { readDto, readId, readNewId } from './read-dto.js';
import * as Dto from './inputs.js';
import { randomId } from '../random-id.js';
import type { Applicant, Buy, Create, Enter, Line, Refund, SetStock, Update } from '../rules/commands.js';

const SEED_BYTES = 32;
const QUANTITY_WITH_ITEMS = 'With items, leave quantity out: it is their sum.';
const PLAIN_FIELDS = ['productId', 'quantity', 'buyerId'];

export type CheckedPurchase = Omit<Dto.FullPurchaseDto, 'variantId'>;

/** Each field of a DTO costs time, so a purchase is checked only for the optional parts that it has. */
export function readPurchase(fields: Record<string, unknown>): CheckedPurchase {
  if (Object.keys(fields).every((name) => PLAIN_FIELDS.includes(name)))
    return readDto(Dto.PurchaseDto, fields);
  const { variantId, items, ...purchase } = readDto(Dto.FullPurchaseDto, fields);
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
  const lines = linesOf(readDto(Dto.BasketDto, { items }).items);
  if (quantity !== 1 && quantity !== sumOf(lines)) throw invalidRequest(QUANTITY_WITH_ITEMS);
  return lines;
}

/** What `applicant` says goes before the fields, which only the shop can fill. */
export function buyCommand(
  fields: Omit<CheckedPurchase, 'productId'>,
  applicant: Applicant = {},
  key?: string,
): Buy {
  const { quantity, items, buyerId, maxAmount, metadata, override, reason } = fields;
  const { actor = fields.actor ?? 'shop', claims = fields.claims, withoutToken } = applicant;
  return {
    type: 'buy',
    quantity,
    items,
    buyerId: buyerId ?? null,
    maxAmount,
    metadata,
    override,
    actor,
    reason,
    claims,
    withoutToken,
    key,
    nonce: randomId(),
  };
}

export function enterCommand(
  { buyerId, variantId, ...fields }: Dto.EntryDto,
  applicant: Applicant = {},
): Enter {
  if (buyerId === undefined) throw invalidRequest('buyerId is required.');
  const { actor = fields.actor ?? 'shop', claims = fields.claims, withoutToken } = applicant;
  const entrant = { buyerId: readNewId('buyerId', buyerId), actor, claims, withoutToken };
  return { type: 'enter', ...fields, variantId: variantId ?? null, ...entrant };
}

/** Only a refund that names units or an amount needs its key. Any other is safe to repeat without one. */
export function isPartial({ quantity, items, amount }: Dto.RefundDto): boolean {
  return (quantity ?? items ?? amount) !== undefined;
}

export function refundCommand(
  orderId: string,
  body: Dto.RefundDto,
  key: string | undefined,
): Refund & Attribution {
  const { quantity, items } = body;
  if (items && quantity !== undefined && quantity !== sumOf(items)) throw invalidRequest(QUANTITY_WITH_ITEMS);
  const units = items ? { quantity: undefined, items: linesOf(items) } : {};
  // A whole refund is remembered by its reference, so that one with another is not taken for its repeat.
  return {
    type: 'refund',
    orderId,
    ...body,
    ...units,
    key: isPartial(body) ? key : body.reference && `\n${body.reference}`,
  };
}

export function createCommand(body: Dto.CreateProductDto, reopen?: boolean): Create & Attribution {
  const { stock, draw, waitingList, rehearsal, actor, reason } = body;
  const { terms, variants, groups } = changesOf(body);
  if (stock === undefined && !variants) throw invalidRequest('stock is required.');
  const unstocked = variants?.findIndex((variant) => variant.stock === undefined) ?? -1;
  if (unstocked >= 0) throw invalidRequest(`In variants[${unstocked}], stock is required.`);
  if (draw && waitingList === false)
    throw invalidRequest('A draw includes a waiting list, so waitingList cannot be false.');
  const definition = {
    stock: stock ?? variants!.reduce((sum, variant) => sum + variant.stock!, 0),
    ...withoutCleared(terms),
    variants: variants?.map(withoutCleared),
    groups: groups?.length ? groups.map(withoutCleared) : undefined,
    capped: variants && stock !== undefined,
    draw: draw || undefined,
    waitingList: (waitingList && !draw) || undefined,
    rehearsal: rehearsal || undefined,
  };
  const seed = draw ? randomBytes(SEED_BYTES).toString('hex') : undefined;
  return { type: 'create', definition, seed, reopen, actor, reason };
}

export function updateCommand(body: Dto.UpdateProductDto): Update & Attribution {
  const { waitingList, expect, actor, reason } = body;
  return { type: 'update', ...changesOf(body), waitingList, expect, actor, reason };
}

export function stockCommand(body: Dto.StockDto): SetStock & Attribution {
  if (body.total === undefined && !body.variants?.length)
    throw invalidRequest('total or variants is required.');
  return { type: 'setStock', ...body, variants: body.variants && eachOnce('variants', body.variants) };
}

/** Undefined leaves a term as it is, and null clears it. */
function changesOf(body: Dto.ProductDto): Pick<Update, 'terms' | 'variants' | 'groups'> {
  const termsOf = (level: Dto.ProductDto): Update['terms'] =>
    mapTerms(level.paused === null ? { ...level, paused: false } : level, (time) => time.getTime());
  const partsOf = (name: string, parts: Dto.VariantDto[] | undefined): Update['variants'] =>
    parts &&
    eachOnce(name, parts).map((part) => {
      const { id, stock, group } = part;
      return { id: readNewId(`An id in ${name}`, id), stock, group, ...termsOf(part) };
    });
  return {
    terms: termsOf(body),
    variants: partsOf('variants', body.variants),
    groups: partsOf('groups', body.groups),
  };
}

function withoutCleared<Level extends object>(level: Level): Level {
  return Object.fromEntries(Object.entries(level).filter(([, value]) => (value ?? false) !== false)) as Level;
}

function eachOnce<Part extends { id: string }>(name: string, parts: Part[]): Part[] {
  const seen = new Set<string>();
  const twice = parts.find(({ id }) => seen.has(id) || !seen.add(id));
  if (twice) throw invalidRequest(`${name} has ${JSON.stringify(twice.id)} twice.`);
  return parts;
}

/** Lines that name the same variant become one. */
function linesOf(items: Dto.ItemDto[]): Line[] {
  const quantities = new Map<string, number>();
  for (const { variantId, quantity } of items)
    quantities.set(variantId, (quantities.get(variantId) ?? 0) + quantity);
  return [...quantities].map(([variantId, quantity]) => ({ variantId, quantity }));
}

function sumOf(items: Dto.ItemDto[]): number {
  return items.reduce((sum, { quantity }) => sum + quantity, 0);
}
