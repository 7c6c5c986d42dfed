import { Controller, Get, Header, Param, Query, Res } from '@nestjs/common';
import type { Response } from 'express';
import { OpenTo } from '../server/http/access.js';
import { Describe } from '../server/http/describe.js';
import { sendPageFile } from '../server/http/page-file.js';
import { DashboardService, type DashboardState } from './dashboard.service.js';

const PAGE = new URL('./page/', import.meta.url);

/** The browser itself then refuses to read any text as markup. */
const POLICY = "require-trusted-types-for 'script'; img-src 'self'";

@Controller('dashboard')
export class DashboardController {
  constructor(private readonly dashboard: DashboardService) {}

  @Get()
  @OpenTo('anyone')
  @Describe("The operator's page, which asks for a token", { 200: 'text/html' })
  page(@Res() response: Response): Promise<void> {
    return sendPageFile(response, PAGE, 'index.html', POLICY);
  }

  @Get('state')
  @OpenTo('shop')
  @Header('Cache-Control', 'no-store')
  state(@Query('filter') filter: unknown, @Query('productId') productId: unknown): Promise<DashboardState> {
    return this.dashboard.state(
      typeof productId === 'string' ? { productId } : { filter: typeof filter === 'string' ? filter : '' },
    );
  }

  @Get(':name')
  @OpenTo('anyone')
  file(@Param('name') name: string, @Res() response: Response): Promise<void> {
    return sendPageFile(response, PAGE, name, POLICY);
  }
}
