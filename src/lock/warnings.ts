/** Nest's Logger, pino and `console` all fit. */
export interface WarningLogger {
  warn(message: string): void;
}

const MAX_WARNINGS = 100;

export const PROCESS_WARNINGS: WarningLogger = {
  warn: (message) => process.emitWarning(message, 'LockWarning'),
};

/** Passes each message on once, and at most a hundred different ones. */
export function warnOnce(logger: WarningLogger): (message: string) => void {
  const logged = new Set<string>();
  return (message) => {
    if (logged.has(message) || logged.size >= MAX_WARNINGS) return;
    logged.add(message);
    logger.warn(message);
  };
}
