import {
  ENTRY_STATUSES,
  ORDER_STATUSES,
  type EntryStatus,
  type Metadata,
  type OrderStatus,
} from '../../contract/views.js';
import {
  IsClaimValue,
  IsCurrency,
  IsCursor,
  IsFlag,
  IsId,
  IsOneOf,
  IsTime,
  IsTimeZone,
  IsWhole,
} from './fields.js';
import { IsIds, IsListOf, IsMetadata, IsObjectOf } from './nested-fields.js';
import { MAX_ENTRY_QUANTITY, MAX_UNITS, MAX_VARIANTS } from '../rules/model.js';

export const MAX_PAGE = 1000;
export const MAX_AVAILABILITY_IDS = 200;
const MAX_ITEMS = 20;
const MAX_PRICE = Number.MAX_SAFE_INTEGER;
const MAX_HOLD_SECONDS = 30 * 24 * 3600;

const OPTIONAL = { optional: true };
const NARROWS = { optional: true, narrows: true };
const CLEARABLE = { optional: true, nullable: true };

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

export class BasketDto {
  @IsListOf('items', ItemDto, MAX_ITEMS, {})
  items!: ItemDto[];
}

export class FullPurchaseDto extends PurchaseDto {
  @IsId(OPTIONAL)
  variantId?: string;

  @IsListOf('items', ItemDto, MAX_ITEMS, OPTIONAL)
  items?: ItemDto[];

  @IsMetadata(OPTIONAL)
  metadata?: Metadata;
}

export class EntryDto {
  @IsId(OPTIONAL)
  buyerId?: string;

  @IsId(OPTIONAL)
  variantId?: string;

  @IsWhole(1, MAX_ENTRY_QUANTITY)
  quantity: number = 1;
}

class RequirementDto {
  @IsId()
  claim!: string;

  @IsClaimValue()
  value!: string | number | boolean;

  @IsTime(CLEARABLE)
  until?: Date | null;
}

export class SetVariantDto {
  @IsWhole(0, MAX_PRICE, CLEARABLE)
  price?: number | null;
}

class VariantDto extends SetVariantDto {
  @IsId()
  id!: string;

  @IsWhole(0, MAX_UNITS)
  stock!: number;
}

export class TermsDto {
  @IsWhole(1, MAX_UNITS, CLEARABLE)
  perBuyerLimit?: number | null;

  @IsWhole(1, MAX_HOLD_SECONDS, CLEARABLE)
  holdSeconds?: number | null;

  @IsTime(CLEARABLE)
  startsAt?: Date | null;

  @IsTime(CLEARABLE)
  endsAt?: Date | null;

  @IsWhole(0, MAX_PRICE, CLEARABLE)
  price?: number | null;

  @IsCurrency(CLEARABLE)
  currency?: string | null;

  @IsMetadata(CLEARABLE)
  metadata?: Metadata | null;

  @IsObjectOf('requires', RequirementDto, CLEARABLE)
  requires?: RequirementDto | null;
}

export class CreateProductDto extends TermsDto {
  @IsWhole(0, MAX_UNITS, OPTIONAL)
  stock?: number;

  @IsListOf('variants', VariantDto, MAX_VARIANTS, OPTIONAL)
  variants?: VariantDto[];

  @IsFlag(OPTIONAL)
  draw?: boolean;

  @IsFlag(OPTIONAL)
  waitingList?: boolean;
}

export class UpdateProductDto extends TermsDto {
  @IsFlag(CLEARABLE)
  paused?: boolean | null;
}

export class RestockDto {
  @IsWhole(-MAX_UNITS, MAX_UNITS)
  delta!: number;

  @IsId(OPTIONAL)
  variantId?: string;
}

export class DeleteProductQuery {
  @IsFlag()
  force: boolean = false;
}

export class PageQuery {
  @IsCursor()
  cursor?: string;

  @IsWhole(1, MAX_PAGE)
  limit: number = 100;
}

export class OwnerDto {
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

export class ExportQuery {
  @IsId(NARROWS)
  buyerId?: string;

  @IsOneOf(ORDER_STATUSES, OPTIONAL)
  status?: OrderStatus;

  @IsId(NARROWS)
  reference?: string;

  @IsTimeZone(OPTIONAL)
  timezone?: string;
}

export class EntriesQuery extends PageQuery {
  @IsOneOf(ENTRY_STATUSES, OPTIONAL)
  status?: EntryStatus;
}

export class AvailabilityQuery {
  @IsIds('ids', MAX_AVAILABILITY_IDS)
  ids!: string[];
}

export class ConfirmDto {
  @IsId(CLEARABLE)
  reference?: string | null;

  @IsFlag(OPTIONAL)
  evenIfExpired?: boolean;
}

export class RefundDto {
  // An amount that a form left empty must not turn into a refund of everything.
  @IsWhole(1, MAX_UNITS, { optional: true, neverEmpty: true })
  quantity?: number;

  @IsListOf('items', ItemDto, MAX_ITEMS, { optional: true, neverEmpty: true })
  items?: ItemDto[];

  @IsFlag(OPTIONAL)
  restock?: boolean;
}

export class ExtendDto {
  @IsTime()
  expiresAt!: Date;
}
