import type { AuditFinding } from '../../contract/views.js';

const MAX_LISTED = 100;

/** Counts every difference, and keeps the first few. */
export class Findings {
  readonly listed: AuditFinding[] = [];
  count = 0;

  add(code: AuditFinding['code'], detail: string): void {
    if (++this.count <= MAX_LISTED) this.listed.push({ code, detail });
  }

  compare(code: AuditFinding['code'], what: string, stored: number, rebuilt: number): void {
    if (stored !== rebuilt) this.add(code, `${what} is ${stored}, but the events give ${rebuilt}.`);
  }
}
