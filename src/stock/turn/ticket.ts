import { Problem } from '../../http/problem.js';
import type { Command, Deferred, Result } from '../rules/commands.js';

/** How long a command has, past its wait, to be read, committed and settled. */
export const TURN_MS = 1000;

export type Answer = Exclude<Result, Deferred>;

/** One caller's command on its way to an answer. Times are on `performance.now()`. */
export interface Ticket {
  command: Command;
  /** Its turn begins by then or not at all. */
  waitUntil: number;
  /** Whether the caller has hung up. */
  isGone?: () => boolean;
  resolve: (answer: Answer) => void;
  reject: (problem: Error) => void;
}

export function refuseBusy(tickets: Ticket[], detail: string): void {
  if (tickets.length === 0) return;
  const problem = Problem.busy(detail);
  for (const ticket of tickets) ticket.reject(problem);
}
