import { Logger } from '@nestjs/common';

const REPEAT_AFTER_MS = 5000;

/** Logs each message at most once in five seconds, for faults that can recur thousands of times a second. */
export class ThrottledLogger {
  private readonly logger: Logger;
  private readonly lastSaid = new Map<string, number>();

  constructor(context: string) {
    this.logger = new Logger(context);
  }

  /** `msg` is a constant. Of the cause only its message is logged: its fields can hold a password. */
  warn(msg: string, cause: unknown, fields: object = {}): void {
    if (this.isDue(msg)) this.logger.warn({ msg, cause: describeCause(cause), ...fields });
  }

  error(msg: string, cause: unknown, fields: object = {}): void {
    const stack = cause instanceof Error ? cause.stack : undefined;
    if (this.isDue(msg)) this.logger.error({ msg, cause: describeCause(cause), stack, ...fields });
  }

  private isDue(msg: string): boolean {
    if (performance.now() - (this.lastSaid.get(msg) ?? -Infinity) < REPEAT_AFTER_MS) return false;
    this.lastSaid.set(msg, performance.now());
    return true;
  }
}

export function describeCause(cause: unknown): string {
  if (cause instanceof AggregateError) return describeCause(cause.errors[0]);
  if (!(cause instanceof Error)) return String(cause);
  return cause.cause instanceof Error ? `${cause.message}: ${describeCause(cause.cause)}` : cause.message;
}
