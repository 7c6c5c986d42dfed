import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { Response } from 'express';
import { SeckillError } from '../../contract/errors.js';

const OWN_ORIGIN_ONLY = [
  "default-src 'none'",
  ...['script-src', 'style-src', 'connect-src'].map((directive) => `${directive} 'self'`),
  ...['base-uri', 'form-action', 'frame-ancestors'].map((directive) => `${directive} 'none'`),
].join('; ');

/** Sends a file of a page for browsers. `policy` adds to a content security policy that allows no other origin. */
export async function sendPageFile(
  response: Response,
  folder: URL,
  name: string,
  policy: string,
): Promise<void> {
  const content = /^\w[\w.-]*$/.test(name) && (await readFile(new URL(name, folder)).catch(() => undefined));
  if (!content) throw new SeckillError('not_found', 'There is no such file.');
  response.set({
    'Content-Security-Policy': `${OWN_ORIGIN_ONLY}; ${policy}`,
    'X-Content-Type-Options': 'nosniff',
    'Referrer-Policy': 'no-referrer',
    'Cache-Control': 'no-cache',
  });
  response.type(extname(name)).send(content);
}
