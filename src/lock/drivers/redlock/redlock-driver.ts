import { readFileSync } from 'node:fs';
import { connectRedis } from '../../../backends/redis/connection.js';
import { Script } from '../../../backends/redis/script.js';
import { withTimeout } from '../../../backends/timeout.js';
import type * as Driver from '../../driver.js';
import { LockUsageError } from '../../errors.js';
import { RESERVED_PREFIX } from '../../options.js';
import { lockKeys, renewalKeys, type LockKeys } from '../redis/keys.js';
import { LockConnection } from '../redis/lock-connection.js';
import { ACQUIRE, INSPECT, POLL_MS, RELEASE, RENEW, SPARE_TOKENS } from '../redis/scripts.js';
import { ServerCheck } from '../redis/server-check.js';
import { describeForeignString, describeHolder, refuseDataKey } from '../redis/stored-value.js';
import { WakeUps } from '../redis/wake-ups.js';
import { parseRedlockUrl } from './redlock-url.js';
import { vote, type Outcome } from './vote.js';

const RAISE_TOKEN = new Script<number>(readFileSync(new URL('./raise-token.lua', import.meta.url), 'utf8'));
const MAX_SPLIT_RETRY_MS = 50;
const LOOK_MS = 700;

/** The single-Redis lock on each of several independent servers. It is held while a majority agree. */
export class RedlockDriver implements Driver.LockDriver {
  readonly nodes: LockConnection[];
  readonly wakeUps: WakeUps;
  /** One for each node. */
  readonly checks: ServerCheck[];
  private readonly keyPrefix: string | undefined;
  private readonly runIds = new Map<LockConnection, string>();

  constructor(url: string, settings: Driver.DriverSettings) {
    const { keyPrefix, name } = settings;
    const targets = parseRedlockUrl(url);
    this.keyPrefix = keyPrefix;
    this.nodes = targets.map((target) => new LockConnection(connectRedis(target)));
    this.checks = this.nodes.map((node) => new ServerCheck(node, settings));
    this.wakeUps = new WakeUps(`${keyPrefix ?? ''}${RESERVED_PREFIX}wake:`, name, () =>
      targets.map((target) => connectRedis(target)),
    );
    for (const node of this.nodes) node.client.on('ready', () => void this.prepareNode(node));
  }

  claim(request: Driver.LockRequest): Driver.Claim {
    return new RedlockClaim(this, request, lockKeys(request.key, this.keyPrefix, ''));
  }

  /** Lists the owners that have a majority, or that may have one with the nodes that did not answer. */
  async inspect(key: string): Promise<Driver.KeyReport> {
    const keys = lockKeys(key, this.keyPrefix, '').slice(0, 4);
    const asked = this.nodes.map((node) => node.connected().then(() => INSPECT.run(node.client, keys)));
    const answers = asked.map((reply) => withTimeout(LOOK_MS, reply));
    await vote(answers.map((reply) => reply.then(() => true)));
    const replies = (await Promise.allSettled(answers)).flatMap((each) =>
      'value' in each ? [each.value] : [],
    );
    for (const [type] of replies) refuseDataKey(key, type);
    const release = async (owner: string): Promise<boolean> =>
      (await this.askAll(RELEASE, keys, [this.wakeUps.channels, owner])) !== 'no';

    // A node that missed the last step of a grant has its own, lower token.
    const stored = replies.flatMap(([, , holders]) => holders).sort(([a], [b]) => (a < b ? 1 : -1));
    const owners = stored.map(([value]) => value.replace(/ \d+$/, ''));
    const nodesWithout = (owner: string): number =>
      replies.length - owners.filter((each) => each === owner).length;
    const holders = owners.flatMap((owner, index) =>
      owners.indexOf(owner) === index && nodesWithout(owner) < this.nodes.length / 2
        ? describeHolder(key, stored[index]!, release)
        : [],
    );
    return { holders, waiters: Math.max(...replies.map(([, waiters]) => waiters)) };
  }

  /** It is only a hint, so the first node to answer decides. */
  async areFree(keys: string[]): Promise<boolean[]> {
    const locks = keys.map((key) => lockKeys(key, this.keyPrefix, '')[0]);
    const values = await Promise.any(this.nodes.map(({ client }) => client.mget(locks)));
    return values.map((value) => value === null);
  }

  close(): Promise<void> {
    this.wakeUps.close();
    for (const node of this.nodes) node.close();
    return Promise.resolve();
  }

  /** One server under two names would vote twice. */
  checkIndependence(): void {
    if (new Set(this.runIds.values()).size < this.runIds.size) {
      throw new LockUsageError('Two addresses in the Redlock URL lead to the same server');
    }
  }

  askAll(script: Script<number>, keys: string[], args: (string | number)[]): Promise<Outcome> {
    return vote(this.nodes.map(async ({ client }) => (await script.run(client, keys, args)) === 1));
  }

  /** Loads the scripts before any lock is sent. An acquire that is resent after NOSCRIPT could overtake its release. */
  private async prepareNode(node: LockConnection): Promise<void> {
    const identify = (info: string): unknown => {
      const runId = /^run_id:(\w+)/m.exec(info)?.[1];
      return runId && this.runIds.set(node, runId);
    };
    await Promise.allSettled([
      node.client.info('server').then(identify),
      ...[ACQUIRE, RENEW, RELEASE, RAISE_TOKEN].map(({ source }) => node.client.script('LOAD', source)),
    ]);
  }
}

class RedlockClaim implements Driver.Claim {
  private readonly owner: string;
  /** The ticket comes from this process's clock, so that all nodes order waiters alike and votes seldom split. */
  private readonly ticket = String(Date.now() * 1000);
  /** Changes with each attempt and at the release, so that a slow node skips the steps of an earlier attempt. */
  private round = 0;
  private mayBeOnServer = false;
  /** The longest of its own lease and what it has seen left of others'. */
  private longestLeaseMs: number;

  constructor(
    private readonly driver: RedlockDriver,
    private readonly request: Driver.LockRequest,
    private readonly keys: LockKeys,
  ) {
    this.owner = driver.wakeUps.newOwner(request);
    this.longestLeaseMs = request.leaseMs;
  }

  async attempt(queue: boolean): Promise<Driver.Grant | Driver.Refusal> {
    const { nodes, checks, wakeUps } = this.driver;
    const round = ++this.round;
    const args = [wakeUps.channels, this.owner, this.request.leaseMs, queue ? this.ticket : ''];
    const tokens: number[] = [];
    let foreign: { type: string; lapsesInMs: number } | undefined;
    if (queue) wakeUps.waiting.set(this.owner, this.request.wake);
    const ballots = nodes.map(async (node, index) => {
      if (!node.ready) await node.connected();
      if (round !== this.round) return false;
      this.mayBeOnServer = true;
      const reply = await ACQUIRE.run(node.client, this.keys, args);
      if (Array.isArray(reply)) {
        if (reply[2]) foreign = { type: reply[2], lapsesInMs: reply[1] };
        else this.longestLeaseMs = Math.max(this.longestLeaseMs, reply[1]);
        return false;
      }
      await checks[index]!.confirm(this.keys[0], this.longestLeaseMs);
      tokens.push(reply);
      return true;
    });

    let grant: Driver.Grant | undefined;
    try {
      const outcome = await vote(ballots);
      this.driver.checkIndependence();
      if (outcome === 'yes') grant = await this.recordToken(Math.max(...tokens));
    } finally {
      if (!grant) nodes.forEach((node, index) => void this.withdraw(node, ballots[index]!, round));
    }
    if (grant) {
      wakeUps.waiting.delete(this.owner);
      return grant;
    }
    refuseDataKey(this.request.key, foreign?.type);
    if (queue) wakeUps.listen();
    return {
      retryInMs: tokens.length > 0 ? Math.ceil(Math.random() * MAX_SPLIT_RETRY_MS) : POLL_MS,
      note: foreign && describeForeignString(this.request.key, foreign.lapsesInMs),
    };
  }

  renew(): Promise<boolean> {
    return this.extend(this.request.leaseMs);
  }

  async extend(ms: number): Promise<boolean> {
    const keys = renewalKeys(this.keys, this.request.mode);
    const outcome = await this.driver.askAll(RENEW, keys, [this.owner, ms]);
    if (outcome === 'split') throw new Error('no majority of Redlock nodes confirmed the renewal');
    return outcome === 'yes';
  }

  async release(): Promise<boolean> {
    const { wakeUps } = this.driver;
    this.round++;
    wakeUps.waiting.delete(this.owner);
    if (!this.mayBeOnServer) return false;
    return (
      (await this.driver.askAll(RELEASE, this.keys.slice(0, 4), [wakeUps.channels, this.owner])) !== 'no'
    );
  }

  /** The highest token of one majority may be unknown to the next, until it is written back to a majority. */
  private async recordToken(token: number): Promise<Driver.Grant | undefined> {
    if (this.request.mode === 'shared') return { token };
    const [lock, , , , lastToken] = this.keys;
    const args = [this.owner, token, token + SPARE_TOKENS];
    const outcome = await this.driver.askAll(RAISE_TOKEN, [lock, lastToken], args);
    return outcome === 'yes' ? { token, spareTokens: SPARE_TOKENS } : undefined;
  }

  /** Unlocks a node that granted, or may have. It wakes nobody, or two losers would keep waking each other. */
  private async withdraw(node: LockConnection, ballot: Promise<boolean>, round: number): Promise<void> {
    if (!(await ballot.catch(() => true)) || round !== this.round) return;
    await RELEASE.run(node.client, this.keys.slice(0, 4), ['', this.owner]).catch(() => undefined);
  }
}
