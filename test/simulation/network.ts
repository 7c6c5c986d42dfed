import type { Dice } from '../chaos/dice.js';
import type { Process, Scheduler } from './scheduler.js';

export const FAULTS = [
  'refused call',
  'lost request',
  'late request',
  'lost reply',
  'late reply',
  'lapsed lease',
  'two holders',
  'silent replicas',
  'pause',
  'crash',
] as const;

export type Fault = (typeof FAULTS)[number];

/** Decides when a fault strikes, and counts those that did. Each seed has some kinds often, and others never. */
export class Faults {
  enabled = false;
  readonly struck: Fault[] = [];
  private readonly percent: Map<Fault, number>;

  constructor(readonly dice: Dice) {
    this.percent = new Map(FAULTS.map((fault) => [fault, dice.pick([0, 1, 3, 6])]));
  }

  strikes(fault: Fault) {
    if (!this.enabled || !this.dice.percent(this.percent.get(fault)!)) return false;
    this.struck.push(fault);
    return true;
  }

  /** From a hiccup to more than every timeout of the service. */
  duration() {
    return this.dice.between(10, this.dice.pick([100, 1000, 4000]));
  }
}

export class CallFailed extends Error {
  constructor(readonly wasSent: boolean) {
    super(wasSent ? 'The connection was lost' : 'The connection is down');
  }
}

/** Calls from an instance to a server. They may overtake each other, as they do across a reconnection. */
export class Network {
  /** Runs as a call leaves an instance. */
  onCall = () => {};

  constructor(
    private readonly scheduler: Scheduler,
    private readonly faults: Faults,
  ) {}

  call<Reply>(caller: Process, serve: () => Reply | Promise<Reply>): Promise<Reply> {
    const { scheduler, faults } = this;
    const hop = () => faults.dice.between(1, 8);
    return new Promise((resolve, reject) => {
      const fail = (ms: number, wasSent = true) =>
        scheduler.after(ms, caller, () => reject(new CallFailed(wasSent)));
      if (caller.crashed || faults.strikes('refused call')) return void fail(0, false);
      if (faults.strikes('lost request')) return void fail(faults.duration());

      this.onCall();
      const isLate = faults.strikes('late request');
      // The caller may give up on a request that is still on its way.
      if (isLate && faults.dice.percent(50)) fail(hop());
      const reply = (result: Reply) => {
        if (faults.strikes('lost reply')) fail(faults.dice.percent(50) ? hop() : faults.duration());
        else
          scheduler.after(faults.strikes('late reply') ? faults.duration() : hop(), caller, () =>
            resolve(result),
          );
      };
      scheduler.after(
        isLate ? faults.duration() : hop(),
        scheduler.world,
        () => void Promise.resolve(serve()).then(reply),
      );
    });
  }
}
