// A bare node:http server that sends one answer. Arguments: the port, the headers as JSON, and the body.
import { createServer, type OutgoingHttpHeaders } from 'node:http';

const [port, headersJson, text] = process.argv.slice(2) as [string, string, string];
const [headers, body] = [JSON.parse(headersJson) as OutgoingHttpHeaders, Buffer.from(text)];

createServer((_request, response) => response.writeHead(200, headers).end(body)).listen(
  Number(port),
  '127.0.0.1',
  () => console.log('Ready'),
);
