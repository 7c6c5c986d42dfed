import { Catch, HttpStatus, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import { throwError } from 'rxjs';
import { LockTimeoutError, LockUnavailableError } from './errors.js';

/** What the responses of Express and Fastify have in common. */
interface HttpResponse {
  headersSent?: boolean;
  end?(): unknown;
  status(code: number): this;
  header(name: string, value: string): this;
  send(body: unknown): unknown;
}

/**
 * Answers 503 with `Retry-After` when a lock is not free in time or its backend is down. The locked work did not
 * run, so it is safe to try again. LockLostError is not caught, because there the work did run.
 *
 * @example app.useGlobalFilters(new LockExceptionFilter());
 */
@Catch(LockTimeoutError, LockUnavailableError)
export class LockExceptionFilter implements ExceptionFilter {
  catch(error: LockTimeoutError | LockUnavailableError, host: ArgumentsHost): unknown {
    // The error's own message names keys and servers, which are not the client's business.
    const cause = error instanceof LockTimeoutError ? 'The resource is busy' : 'The service is unavailable';
    const statusCode = HttpStatus.SERVICE_UNAVAILABLE;
    const body = { statusCode, error: 'Service Unavailable', message: `${cause}. Try again shortly.` };
    // A global filter also sees message handlers and GraphQL resolvers, which take the error as a result.
    if (host.getType() === 'rpc') return throwError(() => body);
    if (host.getType() !== 'http') return new Error(body.message);

    const response = host.switchToHttp().getResponse<HttpResponse>();
    if (response.headersSent) response.end?.();
    else response.status(statusCode).header('Retry-After', '1').send(body);
    return undefined;
  }
}
