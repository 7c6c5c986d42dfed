import { IsFlag, IsId, IsOneOf, IsTime, IsWhole } from '../../http/fields.js';
import { PageQuery } from '../../http/page.js';
import { MAX_UNITS, ORDER_STATUSES, type OrderStatus } from '../rules/model.js';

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

export class DeductStockQuery {
  @IsOneOf([DEMO_PRODUCT])
  productId: string = DEMO_PRODUCT;

  @IsWhole(0, 3000, OPTIONAL)
  workMs?: number;
}
