import { hash } from 'node:crypto';

/** Seeded choices. Each name has a sequence of its own, so one party's timing does not shift another's. */
export class Dice {
  private state: number;

  constructor(seed: number, name: string) {
    this.state = hash('sha256', `${seed} ${name}`, 'buffer').readUInt32BE();
  }

  /** From `least` to `most`, both included. */
  between(least: number, most: number) {
    this.state = (Math.imul(this.state, 1_664_525) + 1_013_904_223) >>> 0;
    return least + Math.floor((this.state / 2 ** 32) * (most - least + 1));
  }

  percent(chance: number) {
    return this.between(1, 100) <= chance;
  }

  pick<T>(items: readonly T[]) {
    return items[this.between(0, items.length - 1)]!;
  }

  shuffled<T>(items: readonly T[]) {
    const left = [...items];
    return items.map(() => left.splice(this.between(0, left.length - 1), 1)[0]!);
  }
}
