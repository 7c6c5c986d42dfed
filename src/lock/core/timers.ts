import { Fifo, type Place } from './fifo.js';

const SWEEP_MS = 10;

export interface Timer {
  readonly dueAt: number;
  readonly fire: () => void;
  readonly keepsProcessAlive: boolean;
  young: Place<Timer> | undefined;
  real: NodeJS.Timeout | undefined;
}

/**
 * Timers that become real only if they outlive a few milliseconds. A quick lock sets and clears three,
 * and Node's own would be a tenth of its cost.
 */
export class Timers {
  private readonly young = new Fifo<Timer>();
  private sweeping = false;

  set(ms: number, fire: () => void, keepsProcessAlive = true): Timer {
    const dueAt = performance.now() + ms;
    const timer: Timer = { dueAt, fire, keepsProcessAlive, young: undefined, real: undefined };
    if (ms <= SWEEP_MS) return makeReal(timer);
    timer.young = this.young.push(timer);
    if (!this.sweeping) setTimeout(() => this.sweep(), SWEEP_MS);
    this.sweeping = true;
    return timer;
  }

  clear(timer: Timer | undefined): void {
    if (timer?.real) clearTimeout(timer.real);
    if (!timer?.young) return;
    this.young.remove(timer.young);
    timer.young = undefined;
  }

  private sweep(): void {
    this.sweeping = false;
    for (let timer = this.young.first; timer; timer = this.young.first) {
      this.clear(timer);
      makeReal(timer);
    }
  }
}

function makeReal(timer: Timer): Timer {
  timer.real = setTimeout(timer.fire, Math.max(Math.ceil(timer.dueAt - performance.now()), 1));
  if (!timer.keepsProcessAlive) timer.real.unref();
  return timer;
}
