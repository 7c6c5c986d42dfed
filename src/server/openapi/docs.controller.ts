import { Controller, Get, Param, Res, type INestApplication } from '@nestjs/common';
import type { Response } from 'express';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { sendPageFile } from '../http/page-file.js';
import { PublicAnswers } from '../http/public-answers.js';

const PAGE = new URL('./page/', import.meta.url);
const SWAGGER_UI = new URL('./', import.meta.resolve('swagger-ui-dist'));
/** Swagger UI's style sheet carries its icons. */
const POLICY = "img-src 'self' data:";

/** In place of SwaggerModule.setup, which loads at start-up and puts its routes ahead of every purchase. */
@Controller()
export class DocsController {
  /** The application to describe. Nest cannot inject it. */
  app!: INestApplication;
  private built: Promise<object> | undefined;

  constructor(private readonly answers: PublicAnswers) {}

  @Get('docs-json')
  @OpenTo('anyone')
  @Describe('This document', { 200: { type: 'object' } })
  document(@Res() response: Response): Promise<void> {
    const built = (this.built ??= import('./document.js').then(({ buildDocument }) =>
      buildDocument(this.app),
    ));
    return this.answers.sendFresh(response, () => built);
  }

  @Get('docs')
  @OpenTo('anyone')
  @Describe('This document, as a page', { 200: 'text/html' })
  page(@Res() response: Response): Promise<void> {
    return this.file('index.html', response);
  }

  @Get('docs/:name')
  @OpenTo('anyone')
  file(@Param('name') name: string, @Res() response: Response): Promise<void> {
    return sendPageFile(response, name.startsWith('swagger-ui') ? SWAGGER_UI : PAGE, name, POLICY);
  }
}
