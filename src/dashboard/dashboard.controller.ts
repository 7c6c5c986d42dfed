import { Controller, Get, Header, Param, Res } from '@nestjs/common';
import type { Response } from 'express';
import { Config } from '../config/config.js';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { sendPageFile } from '../http/page-file.js';
import { Checkup, type ServerFinding } from '../ops/doctor/checkup.js';
import { Survey, type Surveyed } from '../ops/survey.js';
import { Heartbeat } from './heartbeat.js';
import { instancesOf, trafficOf, type InstanceView, type Traffic } from './pulse.js';

/** All that the page shows. It serves that page alone, and is no part of the API. */
export interface DashboardState extends Surveyed {
  /** Redis's clock. */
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
    private readonly survey: Survey,
    private readonly heartbeat: Heartbeat,
    private readonly checkup: Checkup,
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
    const [surveyed, { now, beats }] = await Promise.all([this.survey.read(), this.heartbeat.read()]);
    return {
      ...surveyed,
      now,
      traffic: trafficOf(beats, now),
      instances: instancesOf(beats, now),
      findings: this.checkup.findings,
      webhooks: this.config.WEBHOOK_URL !== undefined,
    };
  }

  @Get(':name')
  @OpenTo('anyone')
  file(@Param('name') name: string, @Res() response: Response): Promise<void> {
    return sendPageFile(response, name.startsWith('uPlot.') ? CHART_LIBRARY : PAGE, name, POLICY);
  }
}
