import { ORDER_STATUSES, type OrderStatus } from '../contract/views.js';
import { IsCursor, IsFlag, IsId, IsOneOf, IsTime, IsWhole } from '../validation/fields.js';
import { MAX_UNITS } from './rules/model.js';

export const MAX_PAGE = 1000;
export const DEMO_PRODUCT = 'product001';
const MAX_HOLD_SECONDS = 30 * 24 * 3600;

const OPTIONAL = { optional: true };
const CLEARABLE = { optional: true, nullable: true };

// A static `example` is what /docs offers to send, where a body made up from the schema would be refused.

export class PurchaseDto {
  static readonly example = { productId: DEMO_PRODUCT };

  @IsId()
  productId!: string;

  @IsWhole(1, MAX_UNITS)
  quantity: number = 1;

  @IsId(CLEARABLE)
  buyerId?: string | null;
}

class TermsDto {
  @IsWhole(1, MAX_UNITS, CLEARABLE)
  perBuyerLimit?: number | null;

  @IsWhole(1, MAX_HOLD_SECONDS, CLEARABLE)
  holdSeconds?: number | null;

  @IsTime(CLEARABLE)
  startsAt?: Date | null;

  @IsTime(CLEARABLE)
  endsAt?: Date | null;
}

export class CreateProductDto extends TermsDto {
  static readonly example = { stock: 100, perBuyerLimit: 1, holdSeconds: 300 };

  @IsWhole(0, MAX_UNITS)
  stock!: number;
}

export class UpdateProductDto extends TermsDto {
  static readonly example = { paused: true };

  @IsFlag(CLEARABLE)
  paused?: boolean | null;
}

export class RestockDto {
  static readonly example = { delta: 10 };

  @IsWhole(-MAX_UNITS, MAX_UNITS)
  delta!: number;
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
  @IsId({ optional: true, neverEmpty: true })
  buyerId?: string;
}

export class OrdersQuery extends PageQuery {
  @IsId(OPTIONAL)
  buyerId?: string;

  @IsOneOf(ORDER_STATUSES, OPTIONAL)
  status?: OrderStatus;
}

export class ConfirmDto {
  @IsId(CLEARABLE)
  reference?: string | null;
}

export class ExtendDto {
  @IsTime()
  expiresAt!: Date;
}
