import { PostgresServer } from '../support/postgres-server.js';
import { FaultProxy } from '../support/proxy.js';
import { lockContract } from './contract/contract.js';

async function start() {
  const servers = [await PostgresServer.start()];
  const primary = servers[0]!;
  const [address, link] = [await FaultProxy.start(primary.port), await FaultProxy.start(primary.port)];
  return {
    url: address.postgresUrl,
    stop: () => Promise.all([address, link, ...servers].map((each) => each.stop())),
    stepClockBack: (stem: string) =>
      primary.query(
        `UPDATE nest_lock_v1.claims SET expires_at = expires_at + '1 min' WHERE position($1 IN key) > 0`,
        [Buffer.from(stem)],
      ),
    // A grant then waits for a standby that is not there.
    setRefusing: (on: boolean) => primary.set('synchronous_standby_names', on ? 'absent' : ''),
    async prepareReplacement() {
      servers.push(await primary.startStandby(link.port));
      link.onRequest = link.onReply = () => 'cut';
      link.cutAll();
    },
    async replaceServer() {
      await servers[1]!.promote();
      address.moveTo(servers[1]!.port);
    },
  };
}

lockContract('PostgreSQL', { start, faults: ['stepClockBack', 'setRefusing', 'replaceServer'] });
