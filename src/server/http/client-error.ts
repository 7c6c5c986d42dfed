import { STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import type { ErrorCode } from '../../contract/errors.js';

type Answer = [status: number, code: ErrorCode, detail: string];

const ANSWERS: Record<string, Answer | undefined> = {
  HPE_INVALID_URL: [
    400,
    'invalid_request',
    'The URL must be ASCII with no spaces: percent-encode the rest, or send it in the body.',
  ],
  HPE_HEADER_OVERFLOW: [431, 'too_large', 'The URL and headers must be at most 16 KiB together.'],
  ERR_HTTP_REQUEST_TIMEOUT: [408, 'invalid_request', 'The request took too long to arrive.'],
};
const NOT_HTTP: Answer = [400, 'invalid_request', 'The request is not valid HTTP/1.1.'];

/** Answers a request that never reached Express, where Node would give no reason. */
export function answerClientError(
  error: NodeJS.ErrnoException,
  socket: Socket & { _httpMessage?: { req: { complete: boolean } } },
): void {
  // With an earlier request still being served here, this answer would be taken for that one's.
  if (socket.writable && !socket._httpMessage?.req.complete) {
    const [status, code, detail] = ANSWERS[error.code ?? ''] ?? NOT_HTTP;
    const title = STATUS_CODES[status];
    const body = JSON.stringify({ title, status, code, detail });
    const headers = `Connection: close\r\nContent-Type: application/problem+json\r\nContent-Length: ${body.length}`;
    socket.write(`HTTP/1.1 ${status} ${title}\r\n${headers}\r\n\r\n${body}`);
  }
  socket.destroy();
}
