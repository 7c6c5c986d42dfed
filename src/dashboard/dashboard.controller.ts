import { Controller, Get, Header, Param, Res } from '@nestjs/common';
import type { Response } from 'express';
import { Config } from '../config/config.js';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { sendPageFile } from '../http/page-file.js';
import { DoctorService, type ServerFinding } from '../doctor/doctor.service.js';
import { ProductOverview, type Overview } from '../metrics/product-overview.js';
import { Heartbeat } from './heartbeat.js';
import { instancesOf, trafficOf, type InstanceView, type Traffic } from './heartbeat-stats.js';

/** All that the page shows. It serves that page alone, and is no part of the API. */
export interface DashboardState extends Overview {
  /** The store's clock. */
  now: number;
  traffic: Traffic;
  instances: InstanceView[];
  findings: ServerFinding[] | null;
  webhooks: boolean;
}

const PAGE = new URL('./page/', import.meta.url);
const CHART_LIBRARY = new URL('./', import.meta.resolve('uplot/dist/uPlot.min.css'));

/** The browser itself then refuses to read any text as markup. */
const POLICY = "require-trusted-types-for 'script'; img-src 'self'";

@Controller('dashboard')
export class DashboardController {
  constructor(
    private readonly config: Config,
    private readonly overview: ProductOverview,
    private readonly heartbeat: Heartbeat,
    private readonly doctor: DoctorService,
  ) {}

  @Get()
  @OpenTo('anyone')
  @Describe("The operator's page, which asks for the admin token", { 200: 'text/html' })
  page(@Res() response: Response): Promise<void> {
    return this.file('index.html', response);
  }

  @Get('state')
  @OpenTo('shop')
  @Header('Cache-Control', 'no-store')
  async state(): Promise<DashboardState> {
    const [products, { now, beats }] = await Promise.all([this.overview.read(), this.heartbeat.read()]);
    return {
      ...products,
      now,
      traffic: trafficOf(beats, now),
      instances: instancesOf(beats, now),
      findings: this.doctor.findings,
      webhooks: this.config.WEBHOOK_URL !== undefined,
    };
  }

  @Get(':name')
  @OpenTo('anyone')
  file(@Param('name') name: string, @Res() response: Response): Promise<void> {
    return sendPageFile(response, name.startsWith('uPlot.') ? CHART_LIBRARY : PAGE, name, POLICY);
  }
}
