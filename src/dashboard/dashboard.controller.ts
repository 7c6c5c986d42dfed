import { Controller, Get, Header, Query, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { SeckillError } from '../contract/errors.js';
import { CalledBy, OpenTo, type Caller } from '../server/http/access.js';
import { Describe } from '../server/http/describe.js';
import { sendPageFile } from '../server/http/page-file.js';
import { DashboardService, type DashboardState } from './dashboard.service.js';

const PAGE = new URL('./page/', import.meta.url);
const CHART_LIBRARY = new URL('./', import.meta.resolve('uplot/dist/uPlot.min.css'));

/** The page's modules import the client by a relative path, so these are served as they lie in the build. */
const MODULE_FOLDERS = ['dashboard/page', 'client', 'contract'];

/** The browser itself then refuses to read any text as markup. */
const POLICY = "require-trusted-types-for 'script'; img-src 'self'";

@Controller('dashboard')
export class DashboardController {
  constructor(private readonly dashboard: DashboardService) {}

  @Get()
  @OpenTo('anyone')
  @Describe("The operator's page, which asks for the admin token", { 200: 'text/html' })
  page(@Res() response: Response): Promise<void> {
    return sendPageFile(response, PAGE, 'index.html', POLICY);
  }

  @Get('state')
  @OpenTo('shop')
  @Header('Cache-Control', 'no-store')
  state(@Query('filter') filter: unknown, @CalledBy() caller: Caller): Promise<DashboardState> {
    return this.dashboard.state(typeof filter === 'string' ? filter : '', caller.role === 'read');
  }

  @Get('*path')
  @OpenTo('anyone')
  file(@Req() request: Request<{ path: string[] }>, @Res() response: Response): Promise<void> {
    const { path } = request.params;
    const name = path.at(-1)!;
    return sendPageFile(response, folderOf(path.slice(0, -1).join('/'), name), name, POLICY);
  }
}

function folderOf(folder: string, name: string): URL {
  if (folder === '') return name.startsWith('uPlot.') ? CHART_LIBRARY : PAGE;
  if (MODULE_FOLDERS.includes(folder)) return new URL(`../${folder}/`, import.meta.url);
  throw new SeckillError('not_found', 'There is no such file.');
}
