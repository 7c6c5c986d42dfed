import { setTimeout as sleep } from 'node:timers/promises';
import type { PostgresServer } from '../../support/postgres-server.js';
import { until } from '../../support/until.js';
import type { Faults, Scene } from '../stage.js';
import { restartUnderLock } from './lock-servers.js';
import type { PostgresPair } from '../../support/postgres-pair.js';

const OURS = `FROM pg_stat_activity WHERE application_name LIKE 'nest-seckill%'`;

/** Runs a statement again and again until it has affected `count` rows in all. */
function repeat(what: string, server: PostgresServer, statement: string, count: number) {
  return until(what, async () => (count -= (await server.query(statement)).length) <= 0);
}

export function postgresFaults(primary: () => PostgresServer): Faults {
  return {
    'postgres-killed': (scene) => restartUnderLock(primary())(scene),

    async 'postgres-frozen'({ dice }) {
      const thaw = primary().freeze();
      // On both sides of the two seconds after which a call is cancelled.
      await sleep(dice.between(500, 4000)).finally(thaw);
    },

    'backends-terminated': ({ dice }) =>
      repeat(
        'commits to terminate',
        primary(),
        `SELECT pg_terminate_backend(pid) ${OURS} AND query LIKE '%apply_commit%'`,
        dice.between(5, 15),
      ),

    // Each deletion lets a second holder in beside the first.
    'lock-rows-deleted': ({ dice }) =>
      repeat(
        'held locks to delete',
        primary(),
        'DELETE FROM nest_lock_v1.claims WHERE token IS NOT NULL RETURNING 1',
        dice.between(20, 40),
      ),

    async 'read-only'({ dice }) {
      const server = primary();
      const logged = server.child.output.length;
      await server.set('default_transaction_read_only', 'on');
      await until('a write to be refused', () =>
        server.child.output.includes('read-only transaction', logged),
      );
      await sleep(dice.between(200, 1000));
      await server.set('default_transaction_read_only', 'off');
    },
  };
}

export function standbyFaults(pair: PostgresPair): Faults {
  /** Cuts the standby off until the primary has shown orders that the standby lacks. */
  async function runAhead({ crowd, dice }: Scene) {
    const orders = async (server: PostgresServer) =>
      Number((await server.query('SELECT sum(event_count) FROM nest_seckill.products'))[0].sum);
    pair.silenceStandby();
    for (const { id } of crowd.products) crowd.supply(id, dice);
    await until('events that the standby lacks', async () => {
      // The server then reports success for a commit that no standby has.
      await pair.primary.query(`SELECT pg_cancel_backend(pid) ${OURS} AND wait_event = 'SyncRep'`);
      return (await orders(pair.primary)) > (await orders(pair.standby));
    });
    pair.cutOffStandby();
    // Long enough for repeats and reads to ask about the orders that only the primary has.
    await sleep(dice.between(2500, 3000));
  }

  async function failOver() {
    await pair.primary.kill();
    await pair.standby.promote();
    await pair.replacePrimary();
  }

  return {
    'standby-promoted': failOver,

    async 'standby-killed'({ dice }) {
      await pair.standby.kill();
      await sleep(dice.between(500, 3000));
      await pair.standby.revive();
      await pair.primary.streaming();
    },

    async 'lagging-standby-promoted'(scene) {
      await runAhead(scene);
      await failOver();
    },

    // After a crash the primary shows every commit that it recovered, also those that were still waiting.
    async 'restarted-without-standby'(scene) {
      await runAhead(scene);
      await pair.primary.kill();
      await pair.primary.revive();
      await sleep(scene.dice.between(1500, 2500));
      await failOver();
    },

    // One instance stays on the old primary, which nobody has told.
    async 'two-primaries'({ crowd, dice }) {
      await pair.standby.promote();
      await pair.replacePrimary(dice.pick(pair.addresses), async () => {
        await crowd.selling('any port');
        await sleep(dice.between(1000, 2500));
      });
    },
  };
}
