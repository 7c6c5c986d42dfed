import { Body, Controller, Delete, Get, Param, Post, Query } from '@nestjs/common';
import type { BlockedBuyerView, BlockView, Page } from '../../contract/views.js';
import { AttributionDto, BlockDto, PageQuery } from '../../stock/input/inputs.js';
import { COUNT, pageOf, shape, TEXT, TIME } from '../../stock/input/schema.js';
import { TRAITS } from '../../stock/rules/commands.js';
import { StockService } from '../../stock/stock.service.js';
import { asActor, CalledBy, OpenTo, type Caller } from '../http/access.js';
import { Describe } from '../http/describe.js';

const BLOCK = shape<BlockView>('Block', {
  blocked: { ...COUNT, description: 'How many were not blocked before.' },
});
const BLOCKED_BUYER = shape<BlockedBuyerView>(
  'BlockedBuyer',
  { buyerId: TEXT, blockedAt: TIME, actor: TEXT },
  { reason: TEXT },
);

@Controller('products/:id/blocked-buyers')
export class BlocksController {
  constructor(private readonly stock: StockService) {}

  @Post()
  @OpenTo(TRAITS.block.openTo)
  @Describe('Block buyers, withdraw their entries and cancel their holds', { 200: BLOCK })
  block(@Param('id') id: string, @Body() body: BlockDto, @CalledBy() caller: Caller): Promise<BlockView> {
    return this.stock.blockBuyers(id, asActor(caller, body));
  }

  @Get()
  @OpenTo('shop')
  @Describe('List blocked buyers, by id', { 200: pageOf(BLOCKED_BUYER) })
  list(@Param('id') id: string, @Query() query: PageQuery): Promise<Page<BlockedBuyerView>> {
    return this.stock.listBlockedBuyers(id, query);
  }

  @Delete(':buyerId')
  @OpenTo(TRAITS.unblock.openTo)
  @Describe('Lift a block', { 204: null })
  unblock(
    @Param('id') id: string,
    @Param('buyerId') buyerId: string,
    @Query() query: AttributionDto,
    @CalledBy() caller: Caller,
  ): Promise<void> {
    return this.stock.unblockBuyer(id, buyerId, asActor(caller, query));
  }
}
