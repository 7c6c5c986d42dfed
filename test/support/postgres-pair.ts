import { PostgresServer } from './postgres-server.js';
import { FaultProxy } from './proxy.js';
import { until } from './until.js';

/** A primary and its standby, behind two addresses that a failover moves, as a DNS name or a balancer would. */
export class PostgresPair {
  standby!: PostgresServer;
  private isSilenced = false;

  private constructor(
    public primary: PostgresServer,
    /** The standby streams through this. */
    private readonly link: FaultProxy,
    readonly addresses: [FaultProxy, FaultProxy],
  ) {}

  static async start(mode: 'synchronous' | 'asynchronous') {
    const primary = await PostgresServer.start(
      mode === 'synchronous' ? { synchronous_standby_names: 'standby' } : {},
    );
    const proxy = () => FaultProxy.start(primary.port);
    const pair = new PostgresPair(primary, await proxy(), [await proxy(), await proxy()]);
    await pair.addStandby();
    return pair;
  }

  /** The standby gets nothing more, and the primary still lists it. */
  silenceStandby() {
    this.link.onRequest = this.link.onReply = () => 'swallow';
    this.isSilenced = true;
  }

  cutOffStandby() {
    this.link.onRequest = this.link.onReply = () => 'cut';
    this.link.cutAll();
  }

  async reconnectStandby() {
    if (this.isSilenced) {
      this.cutOffStandby();
      await until(
        'the standby to go',
        async () => (await this.primary.query('TABLE pg_stat_replication')).length === 0,
      );
    }
    this.isSilenced = false;
    this.link.heal();
    await this.primary.streaming();
  }

  /** Moves everything to the promoted standby, and gives that a standby. `late` moves only after `meanwhile`. */
  async replacePrimary(late?: FaultProxy, meanwhile?: () => Promise<unknown>) {
    const old = this.primary;
    this.primary = this.standby;
    for (const proxy of [this.link, ...this.addresses]) if (proxy !== late) proxy.moveTo(this.primary.port);
    try {
      await this.addStandby();
      await meanwhile?.();
      late?.moveTo(this.primary.port);
    } finally {
      await old.stop();
    }
  }

  async stop() {
    await Promise.all([this.primary, this.standby, this.link, ...this.addresses].map((each) => each.stop()));
  }

  private async addStandby() {
    this.isSilenced = false;
    this.link.heal();
    this.standby = await this.primary.startStandby(this.link.port);
  }
}
