import type { Command } from '../rules/commands.js';
import type { Deferred, Result } from '../rules/results.js';

/** How long a command has, after its wait, to be read, committed and settled. */
export const TURN_MS = 1000;

/** A command that has not been answered yet. */
export interface PendingCommand {
  command: Command;
  /** Its turn begins by this time on `performance.now()`, or not at all. */
  waitUntil: number;
  /** The size of the largest batch that it may lead. */
  maxBatch: number;
  /** Whether the caller has disconnected. */
  isGone?: () => boolean;
  resolve: (result: Exclude<Result, Deferred>) => void;
}
