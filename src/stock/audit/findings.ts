const MAX_LISTED = 100;

export const FINDING_CODES = ['keys', 'counter', 'event', 'order', 'hold', 'buyer'] as const;

export interface Finding {
  /** Where the difference showed. */
  code: (typeof FINDING_CODES)[number];
  detail: string;
}

/** Counts every difference, and keeps the first few. */
export class Findings {
  readonly listed: Finding[] = [];
  count = 0;

  add(code: Finding['code'], detail: string): void {
    if (++this.count <= MAX_LISTED) this.listed.push({ code, detail });
  }

  compare(code: Finding['code'], what: string, stored: number, rebuilt: number): void {
    if (stored !== rebuilt) this.add(code, `${what} is ${stored}, but the events give ${rebuilt}.`);
  }
}
