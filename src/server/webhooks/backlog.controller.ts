import { Body, Controller, Get, Param, Post, Put, Query } from '@nestjs/common';
import type { Page } from '../../contract/views.js';
import type { BacklogView, WebhookCursorInput } from '../../contract/webhooks.js';
import { OpenTo } from '../http/access.js';
import { Describe, Problems } from '../http/describe.js';
import { PageQuery } from '../../stock/input/inputs.js';
import { IsId } from '../../stock/input/fields.js';
import { COUNT, orNull, pageOf, shape, TEXT } from '../../stock/input/schema.js';
import { EVENT } from '../routes/event-schemas.js';
import { FLAG } from '../routes/schemas.js';
import { BacklogService } from './backlog.service.js';

const BACKLOG = shape<BacklogView>('Backlog', {
  productId: TEXT,
  undelivered: COUNT,
  nextEventId: { ...orNull(TEXT), description: 'The first event that awaits delivery.' },
  lastError: { ...orNull(TEXT), description: 'Why the last try to deliver it failed.' },
  nextEvent: { oneOf: [EVENT, { type: 'object', nullable: true, enum: [null] }] },
  rejectedAlone: { ...FLAG, description: 'The receiver was up, and rejected that event by itself.' },
});

class WebhookCursorDto implements WebhookCursorInput {
  @IsId({ nullable: true })
  after!: string | null;
}

@Controller()
export class BacklogController {
  constructor(private readonly service: BacklogService) {}

  @Get('webhooks/backlog')
  @OpenTo('shop')
  @Describe("Count each product's events that await delivery", { 200: pageOf(BACKLOG) })
  backlog(@Query() query: PageQuery): Promise<Page<BacklogView>> {
    return this.service.page(query);
  }

  @Put('products/:id/webhook-cursor')
  @OpenTo('shop')
  @Describe('Skip or repeat webhooks: go on after this event, or from the start if it is null', {
    200: BACKLOG,
  })
  @Problems('unknown_product', 'cursor_invalid')
  setCursor(@Param('id') id: string, @Body() { after }: WebhookCursorDto): Promise<BacklogView> {
    return this.service.setCursor(id, after);
  }

  @Post('products/:id/webhook-retry')
  @OpenTo('shop')
  @Describe('Try the next webhook now, also after a 410', { 200: BACKLOG })
  retry(@Param('id') id: string): Promise<BacklogView> {
    return this.service.retry(id);
  }
}
