import autocannon from 'autocannon';

export interface Load {
  urls: string[];
  connections: number;
  /** The bytes of the nth request. */
  request: (n: number) => string;
  /** Called with each answer. The load ends once it returns false. */
  onAnswer: (status: number, ms: number) => boolean;
}

/** What we use of autocannon's connection beyond its documented methods. */
interface Connection {
  getRequestBuffer(): string;
  responseMax: number;
}

const GIVE_UP_SECONDS = 600;

export function post(path: string, body: object, headers = ''): string {
  const json = JSON.stringify(body);
  const head = `POST ${path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n`;
  return `${head}${headers}Content-Length: ${json.length}\r\n\r\n${json}`;
}

/**
 * Runs autocannon, and gives the count of each status. Every request that was sent is awaited, so the
 * books can be checked to the unit and a starved request still counts toward the p99.
 */
export function fire({ urls, connections, request, onAnswer }: Load): Promise<Map<number, number>> {
  const statuses = new Map<number, number>();
  const clients: Connection[] = [];
  let sent = 0;
  let ending = false;
  const setupClient = (client: autocannon.Client): void => {
    const connection = client as unknown as Connection;
    clients.push(connection);
    // autocannon's own way to vary a request costs more than some contenders spend on answering it.
    connection.getRequestBuffer = () => request(sent++);
    client.on('response', (status, _bytes, ms) => {
      statuses.set(status, (statuses.get(status) ?? 0) + 1);
      if (onAnswer(status, ms) || ending) return;
      ending = true;
      for (const each of clients) each.responseMax = 1;
    });
  };

  const limits = { duration: GIVE_UP_SECONDS, timeout: 60, bailout: 1, sampleInt: 50 };
  return new Promise((resolve, reject) => {
    autocannon({ url: urls as never, connections, setupClient, ...limits }, (error: Error | null, result) => {
      if (error || result.errors > 0) reject(error ?? new Error(`A connection to ${urls.join(', ')} failed`));
      else resolve(statuses);
    });
  });
}
