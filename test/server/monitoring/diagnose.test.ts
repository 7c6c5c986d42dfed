import { diagnose, type Facts } from '../../../src/stores/redis/doctor/diagnose.js';

const SOUND = {
  role: 'master',
  redis_version: '7.0.15',
  maxmemory_policy: 'noeviction',
  aof_enabled: '1',
  aof_last_write_status: 'ok',
  used_memory: '800',
  maxmemory: '0',
  total_system_memory: '1000',
  master_repl_offset: '90',
};
const REPLICA = 'ip=10.0.0.2,port=6379,state=online,offset=40,lag=0';

const findings = ({ info, ...facts }: Partial<Facts>) =>
  diagnose({ info: { ...SOUND, ...info }, settings: {}, lagging: [], minReplicas: 0, ...facts });

test.each<[string, Partial<Facts>]>([
  ['a sound server', { settings: { appendfsync: 'always', 'no-appendfsync-on-rewrite': 'no' } }],
  ['Redis 10', { info: { redis_version: '10.0.0' } }],
  ['a replica that is waited for', { info: { slave0: REPLICA }, minReplicas: 1 }],
  [
    'a service that says nothing',
    { info: Object.fromEntries(Object.keys(SOUND).map((f) => [f, undefined])) },
  ],
])('finds nothing in %s', (_, facts) => expect(findings(facts)).toEqual([]));

test.each<[string, RegExp, Partial<Facts>]>([
  ['version', /6\.2\.14.*Upgrade/, { info: { redis_version: '6.2.14' } }],
  ['connection', /is a replica/, { info: { role: 'slave' }, minReplicas: 1 }],
  ['eviction', /drops orders/, { info: { maxmemory_policy: 'allkeys-lfu' } }],
  ['eviction', /Orders stay/, { info: { maxmemory_policy: 'volatile-lru' } }],
  ['persistence', /file is off/, { info: { aof_enabled: '0' }, settings: { appendfsync: 'everysec' } }],
  ['persistence', /Free space/, { info: { aof_last_write_status: 'err' } }],
  ['persistence', /second or two/, { settings: { appendfsync: 'everysec' } }],
  ['persistence', /during a rewrite/, { settings: { 'no-appendfsync-on-rewrite': 'yes' } }],
  ['memory', /Add memory/, { info: { used_memory: '801' } }],
  ['memory', /Raise maxmemory/, { info: { maxmemory: '900' } }],
  ['replicas', /Set REDIS_MIN_REPLICAS=2/, { info: { slave0: REPLICA, slave1: REPLICA }, minReplicas: 1 }],
  ['replicas', /outcome_unknown/, { info: { slave0: REPLICA }, minReplicas: 2 }],
  ['lag', /50 bytes behind/, { info: { slave0: REPLICA }, minReplicas: 1, lagging: ['10.0.0.2:6379'] }],
])('finds a fault of %s: %s', (check, words, facts) => {
  const said = findings(facts).map((one) => [one.check, `${one.found} ${one.risk} ${one.fix}`]);
  expect(said).toEqual([[check, expect.stringMatching(words)]]);
});
