import assert from 'node:assert/strict';
import { once } from 'node:events';
import type { Child } from '../../test/support/child.js';
import type { CrowdJob, Outcomes } from '../peers/crowd-worker.js';
import type { Contender } from '../sales/contender.js';
import { startProgram } from '../sales/peer.js';

export interface Shape
  extends
    Pick<CrowdJob, 'buyers'>,
    Partial<Pick<CrowdJob, 'overMs' | 'connections' | 'connected' | 'stopMs'>> {
  stock?: number;
  /** Runs once the crowd is connected, just before the start. */
  beforeStart?: () => Promise<unknown>;
}

/** One buyer of a crowd. `status` is 0 if no final answer came. */
export interface Buyer {
  status: number;
  answeredMs: number;
  tries: number;
}

const LEAD_MS = 100;
/** More than any contender sells in a second. */
const MOST_PER_SECOND = 40_000;

/** Processes that play the open-loop crowd of `seckill load --opening`. Each needs a file for every connection. */
export class Crowds {
  private constructor(private readonly workers: Child[]) {}

  static async start(processes = 1): Promise<Crowds> {
    const start = () =>
      startProgram('crowd-worker', [], {
        stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
        serialization: 'advanced',
      });
    return new Crowds(await Promise.all(Array.from({ length: processes }, start)));
  }

  /** Opens a sale to a crowd and checks its books. Gives the buyers in order of arrival. */
  async open(contender: Contender, shape: Shape): Promise<Buyer[]> {
    const { buyers, connections = buyers, overMs = 0, connected = false, stopMs = 30_000 } = shape;
    const { length } = this.workers;
    const sale = await contender.openSale(shape.stock);
    const job: CrowdJob = {
      urls: contender.urls,
      productId: sale.productIds[0]!,
      buyers: buyers / length,
      connections: connections / length,
      overMs,
      connected,
      stopMs,
    };
    await this.askAll(job);
    await shape.beforeStart?.();
    const startsAt = Date.now() + LEAD_MS;
    const shares = await this.askAll<Outcomes>(startsAt);

    const crowd = Array.from({ length: buyers }, (_, n): Buyer => {
      const [{ statuses, answeredMs, tries }, i] = [shares[n % length]!, Math.floor(n / length)];
      return { status: statuses[i]!, answeredMs: answeredMs[i]!, tries: tries[i]! };
    });
    const statuses = new Map<number, number>();
    for (const { status } of crowd) if (status > 0) statuses.set(status, (statuses.get(status) ?? 0) + 1);
    await sale.close(statuses, crowd.filter(({ status, tries }) => status === 0 && tries > 0).length);
    return crowd;
  }

  /** Final answers a second over new connections, each of which sends its next request as soon as it can. */
  async rate(contender: Contender, seconds: number, connections = 200, stock?: number): Promise<number> {
    const stopMs = seconds * 1000;
    const buyers = MOST_PER_SECOND * seconds;
    // The buyers are spread over the run only to spare the crowd from queueing them all at its start.
    const crowd = await this.open(contender, { buyers, overMs: stopMs, connections, stopMs, stock });
    return crowd.filter(({ status, answeredMs }) => status > 0 && answeredMs <= stopMs).length / seconds;
  }

  async stop(): Promise<void> {
    await Promise.all(this.workers.map((worker) => worker.kill()));
  }

  private askAll<Answer>(message: CrowdJob | number): Promise<Answer[]> {
    const ask = async (worker: Child) => {
      worker.process.send(message);
      const reply = await Promise.race([once(worker.process, 'message'), worker.exited]);
      assert(Array.isArray(reply), `The crowd ended:\n${worker.output}`);
      return reply[0] as Answer;
    };
    return Promise.all(this.workers.map(ask));
  }
}
