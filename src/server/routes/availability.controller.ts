import { Controller, Get, Query, Res } from '@nestjs/common';
import type { Response } from 'express';
import { invalidRequest } from '../../contract/errors.js';
import type { AvailabilityView } from '../../contract/views.js';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { PublicAnswers } from '../http/public-answers.js';
import { AvailabilityQuery } from '../../stock/input/inputs.js';
import { StockService } from '../../stock/stock.service.js';
import { AVAILABILITY } from './schemas.js';

/** Products are read so many at a time, so that purchases go on between, and too large an answer is given up early. */
const IDS_PER_READ = 10;
const MAX_ANSWER_BYTES = 2 ** 20;

@Controller('availability')
export class AvailabilityController {
  constructor(
    private readonly stock: StockService,
    private readonly answers: PublicAnswers,
  ) {}

  @Get()
  @OpenTo('anyone')
  @Describe('Read many products at once; unknown ids are left out', { 200: AVAILABILITY })
  availability(@Query() query: AvailabilityQuery, @Res() response: Response): Promise<void> {
    const ids = [...new Set(query.ids)];
    return this.answers.sendCacheable(response, () => this.read(ids), { isLarge: ids.length > IDS_PER_READ });
  }

  private async read(ids: string[]): Promise<AvailabilityView> {
    const view: AvailabilityView = { items: [] };
    for (let from = 0, bytes = 0; from < ids.length; from += IDS_PER_READ) {
      const { items } = await this.stock.getAvailability(ids.slice(from, from + IDS_PER_READ));
      view.items.push(...items);
      bytes += Buffer.byteLength(JSON.stringify(items));
      if (bytes > MAX_ANSWER_BYTES && view.items.length > 1)
        throw invalidRequest(
          `These products take over ${MAX_ANSWER_BYTES} bytes. Ask for fewer ids at a time.`,
        );
    }
    return view;
  }
}
