import { Controller, Get, Query, Res } from '@nestjs/common';
import type { Response } from 'express';
import type { AvailabilityView } from '../../contract/views.js';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { AvailabilityQuery } from '../../stock/input/inputs.js';
import { StockService } from '../../stock/stock.service.js';
import { AVAILABILITY } from './schemas.js';

@Controller('availability')
export class AvailabilityController {
  constructor(private readonly stock: StockService) {}

  @Get()
  @OpenTo('anyone')
  @Describe('Read many products at once; unknown ids are left out', { 200: AVAILABILITY })
  async availability(
    @Query() { ids }: AvailabilityQuery,
    @Res({ passthrough: true }) response: Response,
  ): Promise<AvailabilityView> {
    const view = await this.stock.getAvailability(ids);
    // The header is set only now, so that no cache keeps an error.
    response.setHeader('Cache-Control', 'public, max-age=1');
    return view;
  }
}
