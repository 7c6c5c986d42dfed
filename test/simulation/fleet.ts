import { attachLocks, LockService } from '../../src/lock/index.js';
import { StockSettings } from '../../src/stock/options.js';
import { BlockedBuyers } from '../../src/stock/queries/blocked-buyers.js';
import type { Command } from '../../src/stock/rules/commands.js';
import { refuse, type Deferred, type Result } from '../../src/stock/rules/results.js';
import type { ProductMeta } from '../../src/stock/store/store.js';
import { TurnEvents } from '../../src/stock/turn/turn-events.js';
import { StockService } from '../../src/stock/stock.service.js';
import { TurnRunner } from '../../src/stock/turn/turn-runner.js';
import { Turn } from '../../src/stock/turn/turn.js';
import type { Dice } from '../chaos/dice.js';
import { SWEEP } from '../stock/rules/commands.js';
import type { LockServer } from './lock-server.js';
import type { Faults } from './network.js';
import type { Process, Scheduler } from './scheduler.js';
import type { StoreServer } from './store-server.js';

/** One command sent to one instance. It has no result if the instance crashed first. */
export interface Attempt {
  productId: string;
  command: Command;
  sentAt: number;
  result?: Exclude<Result, Deferred>;
  answeredAt?: number;
}

interface Instance extends Process {
  turns: Promise<TurnRunner>;
  /** Each tells a waiting caller that the connection is gone. */
  hangUps: Set<() => void>;
}

/** The instances, each with the real lock service, queue, turn and rules, behind a balancer that picks at random. */
export class Fleet {
  readonly attempts: Attempt[] = [];
  /** When the shop accepted the webhook of each winner's hold, by order id. */
  readonly toldAt = new Map<string, number>();
  private readonly instances: Instance[];
  readonly settings: StockSettings;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly dice: Dice,
    private readonly stores: StoreServer,
    private readonly locks: LockServer,
  ) {
    this.settings = new StockSettings(
      {
        storeUrl: 'memory:',
        lockWaitMs: dice.pick([0, 200, 1000, 5000]),
        lockLeaseMs: dice.pick([100, 500, 2000]),
        queueLimit: dice.pick([3, 1000, 1000]),
        minReplicas: dice.pick([0, 0, 1]),
      },
      'storeUrl',
      dice.percent(50),
    );
    this.instances = Array.from({ length: dice.between(2, 4) }, () => this.startInstance());
  }

  send(productId: string, command: Command): Promise<Attempt> {
    const { scheduler } = this;
    const instance = this.dice.pick(this.instances);
    const attempt: Attempt = { productId, command, sentAt: Date.now() };
    this.attempts.push(attempt);
    return new Promise((resolve) => {
      const finish = () => {
        instance.hangUps.delete(finish);
        scheduler.after(1, scheduler.world, () => resolve(attempt));
      };
      const serve = async () => {
        const result = await (await instance.turns).submit(productId, command);
        if (instance.crashed) return;
        attempt.result = result;
        attempt.answeredAt = Date.now();
        finish();
      };
      instance.hangUps.add(finish);
      scheduler.after(1, instance, () => void serve());
    });
  }

  /** Stands in for the instances' sweepers. */
  async keepSweeping() {
    const { store } = this.stores;
    const submit = async (productId: string, command: Command) =>
      (await this.send(productId, command)).result ?? refuse('busy', 'The instance crashed.');
    const blocked = new BlockedBuyers(store, { submit } as TurnRunner);
    const visit = async ({ productId, product }: ProductMeta) => {
      await this.send(productId, SWEEP);
      if (product!.pendingBlocks) await blocked.cancelHolds(productId).catch(() => undefined);
    };
    for (;;) {
      await this.scheduler.sleep(250);
      await Promise.all((await store.dueWork('turn', 10)).map(visit));
    }
  }

  /** Stands in for the deliverer of webhooks. Their receiver is often down for longer than a hold lasts. */
  async keepDelivering(receiver: Dice) {
    const { store } = this.stores;
    const deliver = async ({ productId, delivered, position }: ProductMeta) => {
      const { commits } = await store.readEvents(productId, delivered + 1, position.event);
      const won = commits
        .flatMap((commit) => commit.events())
        .flatMap((event) => (event.type === 'order.held' && event.order.entryNumber ? event.order : []));
      for (const { id } of won) this.toldAt.set(id, Date.now());
      const orderNumbers = won.map(({ number }) => number);
      if (won.length > 0 && isUnsettled(await this.send(productId, { type: 'announce', orderNumbers })))
        return;
      await store.saveDelivery(productId, { to: position, error: null });
    };
    while (this.settings.sendsWebhooks) {
      await this.scheduler.sleep(receiver.pick([100, 500, 6000]));
      await Promise.all((await store.dueWork('webhooks', 10)).map(deliver));
    }
  }

  crashAll() {
    this.instances.forEach((_, i) => this.crash(i));
  }

  /** May pause or crash an instance that is at work. What it has already sent still arrives. */
  disturb(faults: Faults) {
    for (const [i, instance] of this.instances.entries()) {
      if (instance.hangUps.size === 0 || instance.pausedUntil > this.scheduler.now) continue;
      if (faults.strikes('pause')) {
        instance.pausedUntil = this.scheduler.now + faults.duration();
      } else if (faults.strikes('crash')) {
        this.crash(i);
      }
    }
  }

  private crash(i: number) {
    const instance = this.instances[i]!;
    instance.crashed = true;
    instance.hangUps.forEach((hangUp) => hangUp());
    this.instances[i] = this.startInstance();
  }

  private startInstance() {
    const { settings } = this;
    const instance = { pausedUntil: 0, crashed: false, hangUps: new Set() } as Instance;
    const turn = new Turn(
      this.stores.clientFor(instance, !!settings.minReplicas),
      new TurnEvents(),
      settings,
    );
    instance.turns = LockService.create({
      driver: this.locks.driverFor(instance),
      leaseMs: settings.lockLeaseMs,
      waitMs: settings.lockWaitMs,
    }).then((locks) => {
      const turns = new TurnRunner(settings, turn);
      // The service gives the runner its lock. Its queries are not simulated.
      attachLocks(Reflect.construct(StockService, [turns, turn]) as StockService, locks);
      return turns;
    });
    return instance;
  }
}

/** Whether the caller has to try again to learn the outcome. */
export function isUnsettled({ result }: Attempt) {
  return !result || (result.kind === 'refused' && ['busy', 'outcome_unknown'].includes(result.code));
}
