import { pipeline } from 'node:stream/promises';
import type { Response } from 'express';

const STALLED_READER_MS = 60_000;

/** Streams a CSV file as a download. */
export async function sendCsv(
  response: Response,
  fileName: string,
  chunks: AsyncGenerator<string>,
): Promise<void> {
  try {
    // The first piece is read before any header is set, so that a refusal gets its own status.
    const first = await chunks.next();
    response.attachment(fileName.replace(/[/\\]/g, '_')).type('text/csv; charset=utf-8');
    response.setTimeout(STALLED_READER_MS).write(first.value);
    await pipeline(chunks, response);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_STREAM_PREMATURE_CLOSE') throw error;
  } finally {
    await chunks.return(undefined);
  }
}
