import type { CreateProductDto, PurchaseDto, UpdateProductDto } from './inputs.js';
import { randomId } from './random-id.js';
import type { Buy } from './rules/commands.js';
import type { Definition, Settings } from './rules/model.js';

export function buyCommand({ quantity, buyerId }: Omit<PurchaseDto, 'productId'>, key?: string): Buy {
  return { type: 'buy', quantity, buyerId: buyerId ?? null, key, nonce: randomId() };
}

export function definitionOf(body: CreateProductDto): Definition {
  return {
    stock: body.stock,
    perBuyerLimit: body.perBuyerLimit ?? null,
    holdSeconds: body.holdSeconds ?? null,
    startsAt: body.startsAt?.getTime() ?? null,
    endsAt: body.endsAt?.getTime() ?? null,
  };
}

/** Undefined leaves a setting as it is, and null clears it. */
export function settingsOf(body: UpdateProductDto): Partial<Settings> {
  return {
    paused: body.paused === null ? false : body.paused,
    perBuyerLimit: body.perBuyerLimit,
    holdSeconds: body.holdSeconds,
    startsAt: body.startsAt && body.startsAt.getTime(),
    endsAt: body.endsAt && body.endsAt.getTime(),
  };
}
