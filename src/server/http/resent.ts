import type { Request } from 'express';
import { SeckillError, type ErrorCode } from '../../contract/errors.js';

/** These answers are given without looking for an earlier try, so they cannot speak for one. */
const SILENT_ON_EARLIER_TRY: ErrorCode[] = ['busy', 'rate_limited', 'unauthorized'];

/**
 * A balancer sets Seckill-Resent when it sends a request again after losing an instance's reply. The caller saw
 * only one request, so it must not hear that the request did nothing.
 */
export function allowingForEarlierTry(error: SeckillError, request: Request): SeckillError {
  const isResentChange = request.headers['seckill-resent'] && !['GET', 'HEAD'].includes(request.method);
  if (!isResentChange || !SILENT_ON_EARLIER_TRY.includes(error.code)) return error;
  return new SeckillError(
    'outcome_unknown',
    'The balancer sent this twice, and the first try may have taken effect: repeat it, with the same ' +
      `Idempotency-Key if it had one. The second try was refused: ${error.message}`,
    { retryAfter: error.retryAfter },
  );
}
