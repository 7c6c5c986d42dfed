import { Catch, Injectable, Logger } from '@nestjs/common';
import type { ArgumentsHost, CanActivate, ExceptionFilter, ExecutionContext } from '@nestjs/common';
import type { Request, Response } from 'express';
import { Config } from '../../config/config.js';
import { Problem } from '../../http/problem.js';
import { ProblemFilter } from '../../http/problem.filter.js';
import { LockLostError, LockUnavailableError } from '../../lock/index.js';

/** Keeps /deduct-stock, which sells to anyone, out of a real sale. */
@Injectable()
export class DemoGuard implements CanActivate {
  constructor(private readonly config: Config) {}

  canActivate(context: ExecutionContext): boolean {
    if (!this.config.DEMO) throw new Problem('not_found', '/deduct-stock is served only with DEMO=true.');
    const { method } = context.getArgByIndex<Request>(0);
    if (method !== 'GET' && method !== 'POST') throw Problem.methodNotAllowed(['GET', 'POST']);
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
      return this.problems.catch(Problem.busy('The lock is not available.'), host);
    // The commit's version check, not the lease, decided this result.
    this.logger.warn(error.message);
    host.getArgByIndex<Response>(1).send(error.result);
  }
}
