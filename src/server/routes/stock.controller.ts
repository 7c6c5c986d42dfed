import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { All, Controller, Header, Post, Query, Req, Res, UseFilters, UseGuards } from '@nestjs/common';
import type { Request, Response } from 'express';
import { callerOf, OpenTo, shownTo } from '../http/access.js';
import { Describe, Problems } from '../http/describe.js';
import { methodNotAllowed, sendProblem } from '../http/problem.filter.js';
import { Locked } from '../../lock/index.js';
import { FullPurchaseDto } from '../../stock/input/inputs.js';
import { buyCommand } from '../../stock/input/to-command.js';
import { TRAITS } from '../../stock/rules/commands.js';
import { StockService } from '../../stock/stock.service.js';
import { TurnRunner } from '../../stock/turn/turn-runner.js';
import { errorOf, orderView } from '../../stock/views.js';
import { DeductStockQuery, DEMO_ROUTE, DemoGuard, LockErrorFilter } from './demo-route.js';
import { PurchaseOf, workingCall, type Purchase } from './purchase-request.js';
import { RateLimit } from './rate-limit.js';
import { PURCHASE, unless } from './schemas.js';

@Controller()
export class StockController {
  constructor(
    private readonly stock: StockService,
    private readonly turns: TurnRunner,
    private readonly rateLimit: RateLimit,
  ) {}

  // This route sends its own answers, for speed: Nest keeps a request whose answer is returned alive through
  // the next garbage collection, and rethrows a thrown refusal in each of its layers.
  @Post('seckill')
  @OpenTo(TRAITS.buy.openTo)
  @Describe('Buy', { 201: PURCHASE }, { fields: FullPurchaseDto, keyed: true })
  @Problems('unknown_product', 'unknown_variant', 'not_started', 'paused', 'ended', 'rate_limited')
  @Problems('sold_out', 'insufficient_stock', 'limit_reached', 'not_eligible', 'price_changed')
  @Problems(...unless('held', 'confirmed'))
  async seckill(@PurchaseOf() purchase: Purchase, @Res() response: Response): Promise<void> {
    const { productId, command, isGone } = purchase;
    // The purchase joins the product's next batch, which StockService runs under @Locked('lock:<productId>').
    const result = await this.rateLimit.admit(purchase, () => this.stock.submit(productId, command, isGone));
    if (result.kind === 'refused') return sendProblem(response, errorOf(productId, result));
    if (result.repeated) response.setHeader('Idempotent-Replayed', 'true');
    const order = shownTo(callerOf(response), orderView(productId, result.order));
    response.json({ order, remaining: result.remaining });
  }

  @All('seckill')
  @OpenTo('anyone')
  wrongMethod(@Req() request: Request): never {
    throw methodNotAllowed(['POST'], workingCall(request));
  }

  /** The tutorial's way to sell: one request, one lock, and slow enough to watch. */
  @All('deduct-stock')
  @OpenTo('anyone')
  @Describe('Sell one product001 slowly, under the lock, if DEMO is on', { 200: 'text/plain' }, DEMO_ROUTE)
  @Problems('not_found', 'unknown_product', 'ended', 'paused', 'not_started', 'outcome_unknown')
  @UseGuards(DemoGuard)
  @UseFilters(LockErrorFilter)
  @Header('Content-Type', 'text/plain; charset=utf-8')
  @Locked('lock:<productId>', { waitMs: 0, onTimeout: () => 'error' })
  async deductStock(@Query() query: DeductStockQuery): Promise<string> {
    await sleep(query.workMs ?? randomInt(3) * 1000);
    const result = await this.turns.submitHoldingLock(query.productId, buyCommand({ quantity: 1 }));
    if (result.kind === 'order') return `success,current stock:${result.remaining}`;
    if (result.code === 'sold_out') return 'sold out';
    throw errorOf(query.productId, result);
  }
}
