import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  All,
  Controller,
  Header,
  HttpCode,
  Post,
  Query,
  Req,
  Res,
  UseFilters,
  UseGuards,
} from '@nestjs/common';
import type { Request, Response } from 'express';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { sendProblem } from '../http/problem.filter.js';
import { Problem } from '../http/problem.js';
import { Locked } from '../lock/index.js';
import { DemoGuard, LockErrorFilter } from './api/demo-route.js';
import { DeductStockQuery, PurchaseDto } from './api/dtos.js';
import { PurchaseOf, workingCall, type Purchase } from './api/purchase.js';
import { RateLimit } from './api/rate-limit.js';
import { DEMO_ROUTE, PURCHASE, PURCHASE_REFUSALS } from './api/schemas.js';
import { orderView, problemOf } from './books/views.js';
import { StockService } from './stock.service.js';
import { randomId } from './store/random-id.js';

@Controller()
export class StockController {
  constructor(
    private readonly stock: StockService,
    private readonly rateLimit: RateLimit,
  ) {}

  // It sends its own answers. Nest keeps a request whose answer is returned alive through the next garbage
  // collection, and a thrown refusal is rethrown by each of its layers.
  @Post('seckill')
  @OpenTo('customers')
  @Describe('Buy', { 201: PURCHASE }, { fields: PurchaseDto, keyed: true, problems: PURCHASE_REFUSALS })
  async seckill(@PurchaseOf() purchase: Purchase, @Res() response: Response): Promise<void> {
    if (this.rateLimit.enabled) await this.rateLimit.admit(purchase);
    const { productId, command, isGone } = purchase;
    const answer = await this.stock.answer(productId, command, isGone);
    if (answer.kind === 'refused') return sendProblem(response, problemOf(productId, answer));
    if (answer.repeated) response.setHeader('Idempotent-Replayed', 'true');
    response.json({ order: orderView(productId, answer.order), remaining: answer.remaining });
  }

  @All('seckill')
  @OpenTo('anyone')
  wrongMethod(@Req() request: Request): never {
    throw Problem.methodNotAllowed(['POST'], workingCall(request));
  }

  /** The tutorial's way to sell: one request, one lock, and slow enough to watch. */
  @All('deduct-stock')
  @OpenTo('anyone')
  @Describe('Sell one product001 slowly, under the lock, if DEMO is on', { 200: 'text/plain' }, DEMO_ROUTE)
  @UseGuards(DemoGuard)
  @UseFilters(LockErrorFilter)
  @HttpCode(200)
  @Header('Content-Type', 'text/plain; charset=utf-8')
  @Locked('lock:<productId>', { waitMs: 0, onTimeout: () => 'error' })
  async deductStock(@Query() query: DeductStockQuery): Promise<string> {
    await sleep(query.workMs ?? randomInt(3) * 1000);
    try {
      const command = { type: 'buy', quantity: 1, buyerId: null, nonce: randomId() } as const;
      const { remaining } = await this.stock.runHoldingLock(query.productId, command);
      return `success,current stock:${remaining}`;
    } catch (error) {
      if (error instanceof Problem && error.code === 'sold_out') return 'sold out';
      throw error;
    }
  }
}
