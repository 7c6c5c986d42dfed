import { createHistogram } from 'node:perf_hooks';
import { increment, type Answer } from './ledger.js';

export interface Measurements {
  seconds: number;
  ordersPerSecond: number;
  refusalsPerSecond: number;
  latencyMs: { p50: number; p90: number; p99: number; max: number };
  answers: Record<string, number>;
}

const round = (value: number): number => Math.round(value * 10) / 10;

/** A rate over the time in which such answers came: a sale sells first and refuses afterwards. */
class Rate {
  private count = 0;
  private from = Infinity;
  private to = 0;

  add(sentAt: number, answeredAt: number): void {
    this.count++;
    this.from = Math.min(this.from, sentAt);
    this.to = answeredAt;
  }

  get perSecond(): number {
    return this.count && Math.round((this.count * 1000) / (this.to - this.from));
  }
}

/** Counts and times the answers to a run's purchases. */
export class Meter {
  lastDecisionAt: number;
  private readonly answers = new Map<string, number>();
  private readonly latencyMicros = createHistogram();
  private readonly rates = { ordered: new Rate(), refused: new Rate() };

  constructor(readonly startedAt = performance.now()) {
    this.lastDecisionAt = startedAt;
  }

  record({ code, outcome }: Answer, sentAt: number): void {
    const now = performance.now();
    increment(this.answers, code);
    this.latencyMicros.record(Math.max(1, Math.round((now - sentAt) * 1000)));
    if (outcome !== 'ordered' && outcome !== 'refused') return;
    this.rates[outcome].add(sentAt, now);
    this.lastDecisionAt = now;
  }

  recordUnanswered(reason: 'no_connection' | 'no_answer' | 'in_flight_at_end'): void {
    increment(this.answers, reason);
  }

  read(sent: number): Measurements {
    const unanswered = [...this.answers.values()].reduce((left, count) => left - count, sent);
    if (unanswered > 0) increment(this.answers, 'no_answer', unanswered);
    const at = (percent: number): number => round(this.latencyMicros.percentile(percent) / 1000);
    return {
      seconds: round((performance.now() - this.startedAt) / 1000),
      ordersPerSecond: this.rates.ordered.perSecond,
      refusalsPerSecond: this.rates.refused.perSecond,
      latencyMs: { p50: at(50), p90: at(90), p99: at(99), max: at(100) },
      answers: Object.fromEntries(this.answers),
    };
  }
}
