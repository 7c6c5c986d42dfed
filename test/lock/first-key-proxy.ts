import { createHash } from 'node:crypto';
import { connect, createServer, type Socket } from 'node:net';
import { freePort } from '../support/ports.js';

/** Takes one whole RESP value off the start of `text`. Gives its length and its strings, or nothing if it is cut short. */
function parse(text: string, start = 0): { end: number; strings: string[] } | undefined {
  const lineEnd = text.indexOf('\r\n', start);
  if (lineEnd < 0) return undefined;
  const [type, size] = [text[start]!, Number(text.slice(start + 1, lineEnd))];
  let end = lineEnd + 2;
  if ('$='.includes(type) && size >= 0) {
    return text.length < end + size + 2
      ? undefined
      : { end: end + size + 2, strings: [text.slice(end, end + size)] };
  }
  const strings = [];
  for (let left = '*>'.includes(type) ? size : type === '%' ? size * 2 : 0; left > 0; left--) {
    const item = parse(text, end);
    if (!item) return undefined;
    strings.push(...item.strings);
    end = item.end;
  }
  return { end, strings };
}

async function* valuesOf(socket: Socket) {
  let text = '';
  for await (const chunk of socket.setEncoding('latin1')) {
    text += chunk as string;
    for (let value = parse(text); value; value = parse(text)) {
      yield { text: text.slice(0, value.end), strings: value.strings };
      text = text.slice(value.end);
    }
  }
}

/** A sharding proxy that sends a whole script to the shard of its first key, and all else, INFO too, to the first. */
export async function startFirstKeyProxy(shards: { port: number }[]) {
  const sockets: Socket[] = [];
  const serve = async (client: Socket) => {
    const links = shards.map(({ port }) => connect(port, '127.0.0.1'));
    for (const socket of [client, ...links]) sockets.push(socket.on('error', () => undefined).setNoDelay());
    const replies = links.map(valuesOf);
    for await (const { text, strings } of valuesOf(client)) {
      const isScript = /^eval/i.test(strings[0]!);
      const shard = isScript ? createHash('md5').update(strings[3]!).digest()[0]! % shards.length : 0;
      links[shard]!.write(text, 'latin1');
      client.write((await replies[shard]!.next()).value!.text, 'latin1');
    }
  };
  const port = await freePort();
  const listener = createServer((client) => void serve(client).catch(() => client.destroy()));
  await new Promise<void>((listening) => listener.listen(port, '127.0.0.1', listening));
  return {
    url: `redis://127.0.0.1:${port}`,
    stop() {
      sockets.forEach((socket) => socket.destroy());
      return new Promise((closed) => listener.close(closed));
    },
  };
}
