import type { Type } from '@nestjs/common';
import { LEVEL_TERMS, MAX_UNITS, TERMS } from '../../contract/terms.js';
import type { Metadata, TermName, TermValues } from '../../contract/terms.js';
import { ENTRY_STATUSES, ORDER_STATUSES, type EntryStatus, type OrderStatus } from '../../contract/views.js';
import { MAX_ENTRY_QUANTITY, MAX_VARIANTS } from '../rules/model.js';
import { IsClaimValue, IsCurrency, IsCursor, IsFlag, IsId, IsOneOf, IsText, IsTime } from './fields.js';
import { IsTimeZone, IsWhole, type Presence } from './fields.js';
import { IsAnyObject, IsIds, IsListOf, IsMetadata, IsObjectOf } from './nested-fields.js';

export const MAX_PAGE = 1000;
export const MAX_AVAILABILITY_IDS = 200;
const MAX_ITEMS = 20;
const MAX_PUBLIC_KEYS = 50;
const MAX_BLOCKED_AT_ONCE = 1000;
const MAX_REASON_LENGTH = 500;
const MAX_AMOUNT = Number.MAX_SAFE_INTEGER;

const OPTIONAL = { optional: true };
const NARROWS = { optional: true, narrows: true };
const CLEARABLE = { optional: true, nullable: true };
/** Left empty, such a field would skip a check, or turn a partial refund into a whole one. */
const NEVER_EMPTY = { optional: true, neverEmpty: true };

export class RequirementDto {
  @IsId()
  claim!: string;

  @IsClaimValue()
  value!: string | number | boolean;

  @IsTime(CLEARABLE)
  until?: Date | null;
}

function fieldOfTerm(name: TermName): PropertyDecorator {
  const term = TERMS[name];
  const presence: Presence = { ...CLEARABLE, about: term.about };
  switch (term.kind) {
    case 'whole':
      return IsWhole(term.min, term.max, presence);
    case 'time':
      return IsTime(presence);
    case 'flag':
      return IsFlag(presence);
    case 'currency':
      return IsCurrency(presence);
    case 'metadata':
      return IsMetadata(presence);
    case 'names':
      return IsIds(name, MAX_PUBLIC_KEYS, presence);
    case 'requirement':
      return IsObjectOf(name, RequirementDto, presence);
  }
}

/** A DTO with the fields of `base`, and one for each of these terms. */
function withTerms<Base extends object, Name extends TermName>(
  base: Type<Base>,
  terms: Record<Name, unknown>,
): Type<Base & TermValues<Date, Name, null>> {
  class WithTerms extends (base as Type<object>) {}
  for (const name of Object.keys(terms)) fieldOfTerm(name as Name)(WithTerms.prototype, name);
  return WithTerms as Type<Base & TermValues<Date, Name, null>>;
}

export class AttributionDto {
  @IsId({ ...OPTIONAL, about: "Who makes the change. A staff token gives its holder's name." })
  actor?: string;

  @IsText(MAX_REASON_LENGTH, { ...OPTIONAL, about: 'Why. The events keep it, and buyers do not see it.' })
  reason?: string;
}

export class PurchaseDto {
  @IsId()
  productId!: string;

  @IsWhole(1, MAX_UNITS)
  quantity: number = 1;

  @IsId(CLEARABLE)
  buyerId?: string | null;
}

export class ItemDto {
  @IsId()
  variantId!: string;

  @IsWhole(1, MAX_UNITS)
  quantity: number = 1;
}

/** A form with a field for each size sends the sizes that were left blank, or at 0, too. */
function IsLines(presence: Presence): PropertyDecorator {
  const isUnwanted = (line: unknown): boolean => {
    const { quantity } = (line ?? {}) as { quantity?: unknown };
    return (
      quantity === null || quantity === 0 || (typeof quantity === 'string' && /^\s*0*\s*$/.test(quantity))
    );
  };
  return IsListOf('items', ItemDto, [1, MAX_ITEMS], presence, isUnwanted);
}

export class BasketDto {
  @IsLines({})
  items!: ItemDto[];
}

const MAX_AMOUNT_FIELD = { ...OPTIONAL, about: 'The most that the buyer agreed to pay.' };
const CLAIMS_FIELD = {
  ...OPTIONAL,
  about: "For the shop alone: the buyer's claims, for a product with `requires`.",
};

export class FullPurchaseDto extends PurchaseDto {
  @IsId(OPTIONAL)
  variantId?: string;

  @IsLines(OPTIONAL)
  items?: ItemDto[];

  @IsWhole(0, MAX_AMOUNT, MAX_AMOUNT_FIELD)
  maxAmount?: number;

  @IsMetadata(OPTIONAL)
  metadata?: Metadata;

  @IsAnyObject(CLAIMS_FIELD)
  claims?: Record<string, unknown>;

  @IsFlag({ ...OPTIONAL, about: 'For the shop alone: only the stock can refuse.' })
  override?: boolean;

  @IsId(OPTIONAL)
  actor?: string;

  @IsText(MAX_REASON_LENGTH, OPTIONAL)
  reason?: string;
}

export class EntryDto extends AttributionDto {
  @IsId(OPTIONAL)
  buyerId?: string;

  @IsId(OPTIONAL)
  variantId?: string;

  @IsWhole(1, MAX_ENTRY_QUANTITY)
  quantity: number = 1;

  @IsWhole(0, MAX_AMOUNT, MAX_AMOUNT_FIELD)
  maxAmount?: number;

  @IsAnyObject(CLAIMS_FIELD)
  claims?: Record<string, unknown>;
}

export class SetVariantDto extends withTerms(AttributionDto, { price: true }) {}

class PartDto {
  @IsId()
  id!: string;
}

export const GroupDto = withTerms(PartDto, LEVEL_TERMS);

export class VariantDto extends GroupDto {
  @IsWhole(0, MAX_UNITS, { ...OPTIONAL, about: 'What it is made with. A new variant needs it.' })
  stock?: number;

  @IsId(OPTIONAL)
  group?: string;
}

export class ProductDto extends withTerms(AttributionDto, TERMS) {
  @IsListOf('variants', VariantDto, [0, MAX_VARIANTS], OPTIONAL)
  variants?: VariantDto[];

  @IsListOf('groups', GroupDto, [0, MAX_VARIANTS], OPTIONAL)
  groups?: InstanceType<typeof GroupDto>[];

  @IsFlag(OPTIONAL)
  waitingList?: boolean;
}

export class CreateProductDto extends ProductDto {
  @IsWhole(0, MAX_UNITS, { ...OPTIONAL, about: 'With variants it is optional, and a cap that they share.' })
  stock?: number;

  @IsFlag(OPTIONAL)
  draw?: boolean;

  @IsFlag({
    ...OPTIONAL,
    about: 'It sends no webhooks, is not in the ledger, and frees its name when it is deleted.',
  })
  rehearsal?: boolean;
}

export class ReopenQuery {
  @IsFlag({ ...OPTIONAL, about: 'Sells again under the name of a deleted product.' })
  reopen?: boolean;
}

const EXPECT_FIELD = {
  ...NEVER_EMPTY,
  about: 'Fields as the caller saw them. If one differs now, nothing changes.',
};

export class UpdateProductDto extends ProductDto {
  @IsAnyObject(EXPECT_FIELD)
  expect?: object;
}

export class RestockDto extends AttributionDto {
  @IsWhole(-MAX_UNITS, MAX_UNITS)
  delta!: number;

  @IsId(OPTIONAL)
  variantId?: string;
}

class TotalDto extends PartDto {
  @IsWhole(0, MAX_UNITS)
  total!: number;
}

export class StockDto extends AttributionDto {
  @IsWhole(0, MAX_UNITS, { ...OPTIONAL, about: 'With the units that are held and sold.' })
  total?: number;

  @IsListOf('variants', TotalDto, [0, MAX_VARIANTS], OPTIONAL)
  variants?: TotalDto[];

  @IsWhole(0, Number.MAX_SAFE_INTEGER, {
    ...NEVER_EMPTY,
    about: 'Each total ignores one that is below its highest.',
  })
  sequence?: number;
}

export class DeleteProductQuery {
  @IsFlag()
  force: boolean = false;

  @IsId({ ...NARROWS, about: 'Deletes only if this is still the id of its last event.' })
  ifLastEvent?: string;

  @IsId({
    ...NARROWS,
    about: 'The id of its first event. A repeat then spares a newer product of the same name.',
  })
  ifFirstEvent?: string;
}

export class BlockDto extends AttributionDto {
  @IsIds('buyerIds', MAX_BLOCKED_AT_ONCE)
  buyerIds!: string[];
}

export class PageQuery {
  @IsCursor(OPTIONAL)
  cursor?: string;

  @IsWhole(1, MAX_PAGE)
  limit: number = 100;
}

export class VariantsQuery extends PageQuery {
  @IsId(OPTIONAL)
  group?: string;

  @IsIds('ids', MAX_AVAILABILITY_IDS, OPTIONAL)
  ids?: string[];
}

export class OwnerDto extends AttributionDto {
  @IsId(NARROWS)
  buyerId?: string;
}

export class OrdersQuery extends PageQuery {
  @IsId(NARROWS)
  buyerId?: string;

  @IsOneOf(ORDER_STATUSES, OPTIONAL)
  status?: OrderStatus;

  @IsId(NARROWS)
  reference?: string;
}

export class FindOrdersQuery extends PageQuery {
  @IsId(NARROWS)
  buyerId?: string;

  @IsId(NARROWS)
  reference?: string;

  @IsId(NARROWS)
  orderId?: string;
}

class CsvQuery {
  @IsTimeZone(OPTIONAL)
  timezone?: string;

  @IsOneOf(['point', 'comma'], { ...OPTIONAL, about: '`comma` gives semicolons and decimal commas.' })
  decimalMark?: 'point' | 'comma';
}

export class ExportQuery extends CsvQuery {
  @IsId(NARROWS)
  buyerId?: string;

  @IsOneOf(ORDER_STATUSES, OPTIONAL)
  status?: OrderStatus;

  @IsId(NARROWS)
  reference?: string;
}

export class LedgerQuery extends CsvQuery {
  @IsTime(OPTIONAL)
  from?: Date;

  @IsTime({ ...OPTIONAL, about: 'The first instant that is left out.' })
  to?: Date;

  @IsId(OPTIONAL)
  productId?: string;
}

export class EntriesQuery extends PageQuery {
  @IsOneOf(ENTRY_STATUSES, OPTIONAL)
  status?: EntryStatus;
}

export class AvailabilityQuery {
  @IsIds('ids', MAX_AVAILABILITY_IDS)
  ids!: string[];
}

export class ConfirmDto extends AttributionDto {
  @IsId(CLEARABLE)
  reference?: string | null;

  @IsWhole(0, MAX_AMOUNT, { ...NEVER_EMPTY, about: "What was paid. It must be the order's amount." })
  amount?: number;

  @IsFlag(OPTIONAL)
  evenIfExpired?: boolean;

  @IsFlag({ ...OPTIONAL, about: 'As evenIfExpired, but only the stock can refuse.' })
  override?: boolean;
}

export class RefundDto extends AttributionDto {
  @IsWhole(1, MAX_UNITS, NEVER_EMPTY)
  quantity?: number;

  @IsLines(NEVER_EMPTY)
  items?: ItemDto[];

  @IsWhole(0, MAX_AMOUNT, {
    ...NEVER_EMPTY,
    about: 'The money returned. With no units named, none comes back.',
  })
  amount?: number;

  @IsId(OPTIONAL)
  reference?: string;

  @IsFlag(OPTIONAL)
  restock?: boolean;

  @IsAnyObject(EXPECT_FIELD)
  expect?: object;
}

export class ExtendDto extends AttributionDto {
  @IsTime()
  expiresAt!: Date;
}
