import { setTimeout as sleep } from 'node:timers/promises';
import type { FaultProxy, Link, Verdict } from '../../support/proxy.js';
import { until } from '../../support/until.js';
import type { Dice } from '../dice.js';
import type { Fault, Faults } from '../stage.js';

/** Only a commit writes this field. */
const isCommit = (bytes: Buffer) => bytes.includes('eventCount');

/** Gives the next `count` commits, or what comes back after them, the verdict of `fate`. */
async function onCommits(proxy: FaultProxy, leg: 'request' | 'reply', count: number, fate: () => Verdict) {
  const owed = new Set<Link>();
  const strike = () => (count-- > 0 ? fate() : 'pass');
  proxy.onRequest = (bytes, link) => {
    if (!isCommit(bytes)) return 'pass';
    if (leg === 'request') return strike();
    owed.add(link);
    return 'pass';
  };
  proxy.onReply = (_, link) => (owed.delete(link) ? strike() : 'pass');
  await until(`the proxy to catch a commit's ${leg}`, () => count <= 0);
}

/** Each instance reaches its store through a proxy of its own. */
export function networkFaults(proxies: FaultProxy[]): Faults {
  const atProxy =
    (harm: (proxy: FaultProxy, dice: Dice) => Promise<unknown>): Fault =>
    async ({ dice }) => {
      const proxy = dice.pick(proxies);
      await harm(proxy, dice);
      proxy.heal();
    };
  const delayed = (leg: 'request' | 'reply') =>
    atProxy(async (proxy, dice) => {
      // On both sides of the two seconds after which the lease lapses and the connection is given up.
      const delayMs = dice.between(500, 3000);
      await onCommits(proxy, leg, 1, () => sleep(delayMs));
      await sleep(delayMs);
    });

  return {
    'replies-dropped': atProxy((proxy, dice) => onCommits(proxy, 'reply', dice.between(2, 5), () => 'cut')),
    'replies-delayed': delayed('reply'),
    'commits-delayed': delayed('request'),
    'connections-cut': atProxy((proxy, dice) =>
      onCommits(proxy, 'request', dice.between(1, 3), () => {
        proxy.cutAll();
        return 'cut';
      }),
    ),
    // It begins between a commit and its reply, and may outlast the six seconds in which that can be settled.
    'traffic-swallowed': atProxy(async (proxy, dice) => {
      await onCommits(proxy, 'reply', 1, () =>
        (proxy.onRequest = proxy.onReply = () => 'swallow' as const)(),
      );
      await sleep(dice.between(1000, 7000));
    }),
  };
}
