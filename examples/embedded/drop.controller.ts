import {
  Catch,
  Controller,
  Get,
  Headers,
  Inject,
  Injectable,
  Param,
  Post,
  Req,
  UnauthorizedException,
  UseFilters,
  UseGuards,
  type ArgumentsHost,
  type CanActivate,
  type ExceptionFilter,
  type ExecutionContext,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { SeckillError, StockService, type OrderView, type ProductView } from 'nest-seckill/stock';

interface SignedInRequest {
  headers: Record<string, string | undefined>;
  userId: string;
}

/** A stand-in for your own sign-in. It believes a header, so replace it before you sell anything. */
@Injectable()
class SignedInGuard implements CanActivate {
  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest<SignedInRequest>();
    const userId = request.headers['x-user'];
    if (!userId) throw new UnauthorizedException();
    request.userId = userId;
    return true;
  }
}

/** Without a filter, Nest answers 500 for a refusal such as `sold_out`. This one works on Express and Fastify. */
@Catch(SeckillError)
class RefusalFilter implements ExceptionFilter {
  constructor(@Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost) {}

  catch({ code, message, status }: SeckillError, host: ArgumentsHost): void {
    this.adapterHost.httpAdapter.reply(host.switchToHttp().getResponse(), { code, message }, status);
  }
}

@Controller('drops/:id')
@UseFilters(RefusalFilter)
export class DropController {
  constructor(@Inject(StockService) private readonly stock: StockService) {}

  @Get()
  show(@Param('id') productId: string): Promise<ProductView> {
    return this.stock.getProduct(productId);
  }

  @Post('orders')
  @UseGuards(SignedInGuard)
  async buy(
    @Param('id') productId: string,
    @Req() { userId }: SignedInRequest,
    @Headers('idempotency-key') idempotencyKey?: string,
  ): Promise<OrderView> {
    const { order } = await this.stock.purchase({ productId, buyerId: userId, idempotencyKey });
    return order;
  }
}
