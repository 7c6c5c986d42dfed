import { Controller, Get, Res } from '@nestjs/common';
import type { Response } from 'express';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { OpenTo } from '../http/access.js';
import { Describe } from '../http/describe.js';
import { TurnEvents } from '../../stock/turn/turn-events.js';
import { TurnRunner } from '../../stock/turn/turn-runner.js';
import { AnswerMeter, SECONDS } from './answer-meter.js';
import { StoreMetrics } from './store-metrics.js';
import { onProductLock } from './product-lock.js';

const BATCH_SIZES = [1, 2, 5, 10, 25, 50, 100, 250, 500, 1000];

@Controller()
export class MetricsController {
  private readonly own = new Registry();

  constructor(
    private readonly meter: AnswerMeter,
    turnEvents: TurnEvents,
    turns: TurnRunner,
    private readonly store: StoreMetrics,
  ) {
    registerSale(this.own, turnEvents, turns);
    // The default, 10 ms, would keep an idle instance awake.
    collectDefaultMetrics({ register: this.own, eventLoopMonitoringPrecision: 50 });
  }

  @Get('metrics')
  @OpenTo('shop')
  @Describe("This instance's metrics, for Prometheus", { 200: 'text/plain' })
  async metrics(@Res({ passthrough: true }) response: Response): Promise<string> {
    const registry = Registry.merge([this.meter.registry, this.own, await this.store.read()]);
    response.type(registry.contentType);
    return registry.metrics();
  }
}

/** What this instance's turns do. Each is observed once a batch, never once a request. */
function registerSale(registry: Registry, turnEvents: TurnEvents, turns: TurnRunner): void {
  const registers = [registry];
  const counter = (name: string, help: string): Counter => new Counter({ name, help, registers });
  const histogram = (name: string, help: string, buckets = SECONDS): Histogram =>
    new Histogram({ name, help, buckets, registers });

  const waits = histogram('seckill_lock_wait_seconds', 'Waits for a product lock that ended in a grant.');
  const holds = histogram('seckill_lock_hold_seconds', 'How long a product lock was held.');
  const timeouts = counter('seckill_lock_timeouts_total', 'Waits for a product lock that were given up.');
  const losses = counter('seckill_leases_lost_total', 'Product locks that were lost while held.');
  onProductLock('acquired', ({ waitedMs }) => waits.observe(waitedMs / 1000));
  onProductLock('released', ({ heldMs }) => holds.observe(heldMs / 1000));
  onProductLock('timedOut', () => timeouts.inc());
  onProductLock('lost', ({ heldMs }) => {
    holds.observe(heldMs / 1000);
    losses.inc();
  });

  const orders = counter('seckill_orders_total', 'Orders that were committed, held or confirmed.');
  const conflicts = counter('seckill_commit_conflicts_total', 'Commits that the version check turned away.');
  const batches = histogram('seckill_batch_size', 'Commands served by one commit.', BATCH_SIZES);
  const replicaWaits = histogram('seckill_replica_wait_seconds', 'Waits for REDIS_MIN_REPLICAS replicas.');
  turnEvents
    .on('orders', (count) => orders.inc(count))
    .on('conflict', () => conflicts.inc())
    .on('batch', (size) => batches.observe(size))
    .on('replicaWait', (ms) => replicaWaits.observe(ms / 1000));

  new Gauge({
    name: 'seckill_queue_depth',
    help: 'Commands that wait for a turn, over all products.',
    registers,
    collect() {
      this.set(turns.waiting);
    },
  });
}
