import { Logger } from '@nestjs/common';

const REPEAT_AFTER_MS = 5000;

/** Warns of a fault that can recur thousands of times a second, once in a while. */
export class QuietLog {
  private readonly logger: Logger;
  private readonly lastSaid = new Map<string, number>();

  constructor(context: string) {
    this.logger = new Logger(context);
  }

  /** `msg` is a constant. Of the cause only its message is logged: its fields can hold a password. */
  warn(msg: string, cause: unknown, fields: object = {}): void {
    if (performance.now() - (this.lastSaid.get(msg) ?? -Infinity) < REPEAT_AFTER_MS) return;
    this.lastSaid.set(msg, performance.now());
    this.logger.warn({ msg, cause: describeCause(cause), ...fields });
  }
}

export function describeCause(cause: unknown): string {
  if (cause instanceof AggregateError) return describeCause(cause.errors[0]);
  if (!(cause instanceof Error)) return String(cause);
  return cause.cause instanceof Error ? `${cause.message}: ${describeCause(cause.cause)}` : cause.message;
}
