import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { Response } from 'express';
import { SeckillError } from '../../contract/errors.js';

const OWN_ORIGIN_ONLY = [
  "default-src 'none'",
  ...['script-src', 'style-src', 'connect-src'].map((directive) => `${directive} 'self'`),
  ...['base-uri', 'form-action', 'frame-ancestors'].map((directive) => `${directive} 'none'`),
].join('; ');

/** Each file is read once, so that a crowd of slow readers holds one copy. */
const files = new Map<string, Promise<Buffer | undefined>>();

function contentOf(file: URL): Promise<Buffer | undefined> {
  const { href } = file;
  if (!files.has(href))
    files.set(
      href,
      readFile(file).catch(() => void files.delete(href)),
    );
  return files.get(href)!;
}

/** Sends a file of a page for browsers. `policy` adds to a content security policy that allows no other origin. */
export async function sendPageFile(
  response: Response,
  folder: URL,
  name: string,
  policy: string,
): Promise<void> {
  const content = /^\w[\w.-]*$/.test(name) && (await contentOf(new URL(name, folder)));
  if (!content) throw new SeckillError('not_found', 'There is no such file.');
  response.set({
    'Content-Security-Policy': `${OWN_ORIGIN_ONLY}; ${policy}`,
    'X-Content-Type-Options': 'nosniff',
    'Referrer-Policy': 'no-referrer',
    'Cache-Control': 'no-cache',
  });
  response.type(extname(name)).send(content);
}
