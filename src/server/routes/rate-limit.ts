import { Inject, Injectable } from '@nestjs/common';
import type { Request } from 'express';
import ipaddr from 'ipaddr.js';
import { withTimeout } from '../../backends/timeout.js';
import { Config } from '../config/config.js';
import { hasToken, type Caller } from '../http/access.js';
import { SeckillError, STATUS_OF } from '../../contract/errors.js';
import type { Command } from '../../stock/rules/commands.js';
import { refuse, type Refusal, type Result, type SuccessOf } from '../../stock/rules/results.js';
import { StockStore } from '../../stock/store/store.js';
import { TurnRunner } from '../../stock/turn/turn-runner.js';

/** So many tries a minute can be free, which is enough to repeat every second. Any more are a flood, and count. */
const FREE_TRIES = 60;
/** How long an answer waits for its try to be given back, so that the buyer's next try finds it there. */
const GIVE_BACK_WAIT_MS = 250;

/** A command that a buyer sends. */
export interface Attempt<C extends Command> {
  productId: string;
  command: C;
  /** See `rateKeysOf`. It is called only if the limit is on. */
  rateKeys: () => string[];
  isGone?: () => boolean;
}

type Submit<C extends Command> = () => Promise<SuccessOf<C> | Refusal>;

/** Counts each buyer's tries in the store, so that the limit holds across instances. */
@Injectable()
export class RateLimit {
  constructor(
    private readonly config: Config,
    private readonly turns: TurnRunner,
    @Inject(StockStore) private readonly store: StockStore,
  ) {}

  /** Calls `submit`, which runs the attempt's command, unless its buyer has tried too often. */
  admit<C extends Command>(attempt: Attempt<C>, submit: Submit<C>): Promise<SuccessOf<C> | Refusal> {
    if (this.config.RATE_LIMIT_PER_MINUTE === 0) return submit();
    // A key is counted only once those before it have passed, so a flood of names leaves no counters.
    const counted =
      (next: Submit<C>, key: string): Submit<C> =>
      () =>
        this.submitCounted(key, attempt, next);
    return attempt.rateKeys().reduceRight(counted, submit)();
  }

  /** A try is counted first and given back later. Counted afterwards, any number could get in at once. */
  private async submitCounted<C extends Command>(
    key: string,
    { productId, command }: Attempt<C>,
    submit: Submit<C>,
  ): Promise<SuccessOf<C> | Refusal> {
    const counted = await this.store.rateCounter.add(key, 1).catch(asRefusal);
    // A store that is too full to count can still answer a replay.
    if ('kind' in counted) return await this.turns.submitReadOnly(productId, command, counted);

    const windowEnd = performance.now() + counted.resetsInMs;
    if (counted.count <= this.config.RATE_LIMIT_PER_MINUTE) {
      const result = await submit();
      if (isReplay(result) || isTooEarly(result) || wasNotTried(result))
        await this.giveTryBack(key, windowEnd);
      return result;
    }

    // A refused try is given back too, or a burst of free tries would use up the allowance after all.
    const isFree = await this.giveTryBack(key, windowEnd);
    const retryAfter = Math.max(1, Math.ceil(counted.resetsInMs / 1000));
    const limited = refuse('rate_limited', `Too many tries. Wait ${retryAfter} s.`, { retryAfter });
    if (!isFree && !('key' in command && command.key !== undefined)) return limited;
    const result = await this.turns.submitReadOnly(productId, command, limited);
    return isReplay(result) || (isFree && isTooEarly(result)) ? result : limited;
  }

  /** Gives a try back to the allowance. It is false if the buyer has no free tries left, or the store failed. */
  private giveTryBack(key: string, windowEnd: number): Promise<boolean> {
    const { rateCounter } = this.store;
    const givenBack = rateCounter.add(`free:${key}`, 1).then(async ({ count }) => {
      if (count > FREE_TRIES) return false;
      if (performance.now() < windowEnd) await rateCounter.add(key, -1);
      return true;
    });
    return withTimeout(GIVE_BACK_WAIT_MS, givenBack, () => true).catch(() => false);
  }
}

function asRefusal(error: unknown): Refusal {
  if (error instanceof SeckillError) return refuse(error.code, error.message);
  throw error;
}

/** A refusal that carries an order is the replay of one that has since expired or been given up. */
function isReplay(result: Result): boolean {
  return result.kind === 'refused' ? result.order !== undefined : 'repeated' in result && result.repeated;
}

function isTooEarly(result: Result): boolean {
  return result.kind === 'refused' && (result.code === 'not_started' || result.code === 'paused');
}

function wasNotTried(result: Result): boolean {
  return result.kind === 'refused' && [429, 503].includes(STATUS_OF[result.code]);
}

/** Some balancers forward the caller's port too, as in `192.0.2.1:5000` or `[2001:db8::1]:5000`. */
const WITH_PORT = /^(?:\[(.+)\]|([\d.]+))(?::\d+)?$/;

/**
 * Whom the rate limit counts a request against. A name that nobody verified costs nothing to change, so the address
 * counts too. It is also counted apart, or a stranger could use up the allowance of the shop's buyer.
 */
export function rateKeysOf(request: Request, caller: Caller, buyerId: string | null): string[] {
  const named = buyerId === null ? [] : [`${hasToken(caller) ? 'buyer' : 'name'}:${buyerId}`];
  return hasToken(caller) ? named : [`address:${subscriberOf(request.ip ?? '')}`, ...named];
}

/** One spelling for an IPv4 address, and one for a whole IPv6 /64, which is what a household is given. */
function subscriberOf(text: string): string {
  const [, inBrackets, dotted] = WITH_PORT.exec(text) ?? [];
  const host = inBrackets ?? dotted ?? text;
  if (!ipaddr.isValid(host)) return text.slice(0, 64);
  const address = ipaddr.process(host);
  return address instanceof ipaddr.IPv6
    ? `${address.toNormalizedString().split(':', 4).join(':')}::/64`
    : address.toString();
}
