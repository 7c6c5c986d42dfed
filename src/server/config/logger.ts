import cluster from 'node:cluster';
import type { LoggerService } from '@nestjs/common';
import { destination, pino, stdTimeFunctions, type Level } from 'pino';
import { PinoPretty } from 'pino-pretty';
import type { Config } from './config.js';

/** Nest's own lines about modules and routes, which would bury ours. */
const NEST_START_UP = new Set([
  'NestFactory',
  'InstanceLoader',
  'RoutesResolver',
  'RouterExplorer',
  'NestApplication',
]);

/** Sends Nest's `Logger` to pino. A message is a string, or an object of fields with the text in `msg`. */
export function createLogger(config: Config): LoggerService {
  // PM2 collects a worker's logs by wrapping process.stdout.
  const output = cluster.isWorker ? process.stdout : destination({ sync: true });
  const logger = pino(
    {
      level: config.LOG_LEVEL,
      base: { instance: config.INSTANCE_NAME },
      timestamp: stdTimeFunctions.isoTime,
      formatters: { level: (level) => ({ level }) },
    },
    config.LOG_FORMAT === 'pretty'
      ? PinoPretty({
          destination: output,
          singleLine: true,
          ignore: 'instance,context',
          messageFormat: '[{instance}] {msg}',
        })
      : output,
  );

  const at =
    (level: Level) =>
    (message: unknown, ...details: unknown[]): void => {
      const context = details.at(-1);
      const shown = level === 'info' && NEST_START_UP.has(context as string) ? 'trace' : level;
      if (!logger.isLevelEnabled(shown)) return;
      if (message instanceof Error) logger[shown]({ context, stack: message.stack }, message.message);
      else if (typeof message === 'object') logger[shown]({ context, ...message });
      else logger[shown]({ context }, '%s', message as string);
    };
  return {
    fatal: at('fatal'),
    error: at('error'),
    warn: at('warn'),
    log: at('info'),
    debug: at('debug'),
    verbose: at('trace'),
  };
}
