import { StoreUnavailableError } from '../../src/stock/store/errors.js';
import { MemoryStore } from '../../src/stores/memory/memory-store.js';
import type { Commit, StockStore, Verdict } from '../../src/stock/store/store.js';
import type { CallFailed, Faults, Network } from './network.js';
import type { Process } from './scheduler.js';

/** How a commit that has reached the store is handled. A broken build replaces it. */
export type ServeCommit = (store: StockStore, commit: Commit, isResend: boolean) => Promise<Verdict>;

export const serveCommit: ServeCommit = (store, commit) => store.commit([commit])[0]!;

/** The memory store at the far end of the network. */
export class StoreServer {
  readonly store = new MemoryStore();
  /** By commit id. */
  readonly appliedAt = new Map<string, number>();
  private readonly sent = new Set<string>();

  constructor(
    private readonly network: Network,
    private readonly faults: Faults,
    private readonly serve: ServeCommit,
  ) {}

  /** The part of a store that a turn uses. */
  clientFor(instance: Process, waitsForReplicas: boolean) {
    const { network, store } = this;
    const unavailable = (cause: unknown) => Promise.reject(new StoreUnavailableError(store.name, cause));
    const client: Pick<StockStore, 'name' | 'waitsForReplicas' | 'read' | 'commit' | 'awaitDurable'> = {
      name: store.name,
      waitsForReplicas,
      read: (sets) =>
        sets.map((set) => network.call(instance, () => store.read([set])[0]!).catch(unavailable)),
      commit: (commits) =>
        commits.map((commit) => {
          const isResend = this.sent.has(commit.id);
          this.sent.add(commit.id);
          return network
            .call(instance, () => this.apply(commit, isResend))
            .catch((error: CallFailed) => (error.wasSent ? 'unknown' : unavailable(error)));
        }),
      awaitDurable: () =>
        network.call(instance, () => !this.faults.strikes('silent replicas')).catch(() => false),
    };
    return client as StockStore;
  }

  private async apply(commit: Commit, isResend: boolean) {
    const verdict = await this.serve(this.store, commit, isResend);
    if (verdict === 'applied' && !this.appliedAt.has(commit.id)) this.appliedAt.set(commit.id, Date.now());
    return verdict;
  }
}
