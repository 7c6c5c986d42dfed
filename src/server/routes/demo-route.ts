import { Catch, Injectable, Logger } from '@nestjs/common';
import type { ArgumentsHost, CanActivate, ExceptionFilter, ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';
import { Config } from '../config/config.js';
import { DEMO_PRODUCT } from '../../contract/demo.js';
import { busy, SeckillError } from '../../contract/errors.js';
import { methodNotAllowed, ProblemFilter } from '../http/problem.filter.js';
import { LockLostError, LockUnavailableError } from '../../lock/index.js';
import { DAMAGED } from '../../stock/rules/results.js';
import type { StockService } from '../../stock/stock.service.js';
import { IsOneOf, IsWhole } from '../../stock/input/fields.js';

export const DEMO_ROUTE = { methods: ['get', 'post'] };

export class DeductStockQuery {
  @IsOneOf([DEMO_PRODUCT])
  productId: string = DEMO_PRODUCT;

  @IsWhole(0, 3000, { optional: true })
  workMs?: number;
}

/** Leaves a product of that name as it is, so that live stock is never reset. */
export async function createDemoProduct(stock: StockService, units: number): Promise<void> {
  await stock.createProduct(DEMO_PRODUCT, { stock: units, reopen: true }).catch((error: SeckillError) => {
    if (error.code !== 'product_exists' && error.message !== DAMAGED.detail) throw error;
  });
}

/** Keeps /deduct-stock, which sells to anyone, out of a real sale. */
@Injectable()
export class DemoGuard implements CanActivate {
  constructor(private readonly config: Config) {}

  canActivate(context: ExecutionContext): boolean {
    if (!this.config.DEMO)
      throw new SeckillError('not_found', '/deduct-stock is served only with DEMO=true.');
    const { method } = context.getArgByIndex<Request>(0);
    if (method !== 'GET' && method !== 'POST') throw methodNotAllowed(['GET', 'POST']);
    return true;
  }
}

/** Gives a true answer for a route that stands under `@Locked` itself. */
@Catch(LockLostError, LockUnavailableError)
export class LockErrorFilter implements ExceptionFilter {
  private readonly logger = new Logger('Lock');
  private readonly problems = new ProblemFilter();

  catch(error: Error, host: ArgumentsHost): void {
    if (!(error instanceof LockLostError))
      return this.problems.catch(busy('The lock is not available.'), host);
    // The commit's version check, not the lease, decided this result.
    this.logger.warn(error.message);
    host.getArgByIndex<Response>(1).send(error.result);
  }
}
