import { readFile } from 'node:fs/promises';
import { Controller, Get, Header } from '@nestjs/common';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';

/** scripts/bundle.js writes it. */
const BUNDLE = new URL('../../browser/client.js', import.meta.url);

@Controller()
export class ClientController {
  private bundle: Promise<string> | undefined;

  @Get('client.js')
  @OpenTo('anyone')
  @Describe('The client, as one module for a browser', { 200: 'text/javascript' })
  @Header('Content-Type', 'text/javascript; charset=utf-8')
  @Header('Cache-Control', 'public, max-age=300')
  client(): Promise<string> {
    return (this.bundle ??= readFile(BUNDLE, 'utf8'));
  }
}
