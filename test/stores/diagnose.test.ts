import { diagnose, type Facts } from '../../src/stores/redis/doctor/diagnose.js';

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
  appendfsync: 'always',
};
const ADDRESS = '10.0.0.2:6379';
const replica = (more = 'state=online,lag=0') => ({ slave0: `ip=10.0.0.2,port=6379,offset=40,${more}` });
const REWRITING = { aof_rewrite_in_progress: '1', aof_base_size: '0' };

type Case = Partial<Omit<Facts, 'options'>> & { options?: Partial<Facts['options']> };

const findings = ({ info, options, ...facts }: Case) =>
  diagnose({
    info: { ...SOUND, ...info },
    options: { url: 'redis://cache', urlName: 'STORE_URL', keyPrefix: '', ...options },
    format: '1',
    known: [],
    toForget: 'forget it',
    ...facts,
  });

test.each<[string, Case]>([
  ['a sound server', {}],
  ['Redis 10', { info: { redis_version: '10.0.0' } }],
  ['a policy that spares keys with no expiry', { info: { maxmemory_policy: 'volatile-lru' } }],
  ['a routine rewrite', { info: { ...REWRITING, aof_current_size: '67108864' } }],
  ['a replica that answers', { info: replica(), known: [ADDRESS] }],
  ['a replica that is being attached', { info: replica('state=send_bulk,lag=9') }],
])('finds nothing in %s', (_, facts) => expect(findings(facts)).toEqual([]));

test.each<[string, RegExp, Case]>([
  ['version refused', /6\.2\.14.*Upgrade/, { info: { redis_version: '6.2.14' } }],
  ['version refused', /format 99/, { format: '99', options: { skipDurabilityCheck: true } }],
  ['connection refused', /is a replica/, { info: { role: 'slave' }, known: undefined }],
  ['eviction refused', /drop orders/, { info: { maxmemory_policy: 'allkeys-lfu' } }],
  ['eviction refused', /does not show/, { info: { maxmemory_policy: undefined } }],
  [
    'persistence refused',
    /file is off.*CONFIG REWRITE.*SKIP_DURABILITY_CHECK/,
    { info: { aof_enabled: '0' } },
  ],
  [
    'persistence refused',
    /skipDurabilityCheck/,
    { info: { aof_enabled: '0' }, options: { urlName: 'storeUrl' } },
  ],
  ['persistence accepted', /is off/, { info: { aof_enabled: '0' }, options: { skipDurabilityCheck: true } }],
  ['persistence refused', /does not show/, { info: { appendfsync: undefined } }],
  ['persistence refused', /is everysec/, { info: { appendfsync: 'everysec' } }],
  ['persistence refused', /on-rewrite is yes/, { info: { 'no-appendfsync-on-rewrite': 'yes' } }],
  ['persistence refused', /first append-only file/, { info: { ...REWRITING, aof_current_size: '0' } }],
  ['memory warning', /Add memory/, { info: { used_memory: '801' } }],
  ['memory warning', /Raise maxmemory/, { info: { maxmemory: '900' } }],
  ['replicas refused', /does not show/, { known: undefined, options: { skipDurabilityCheck: true } }],
  ['replicas refused', /Missing: 10.0.0.2:6379.*forget it.*REDIS_MIN_REPLICAS to 0/, { known: [ADDRESS] }],
  ['replicas refused', /Missing/, { info: replica('state=online,lag=3'), known: [ADDRESS] }],
  ['replicas refused', /Missing/, { info: replica('state=send_bulk,lag=0'), known: [ADDRESS] }],
  ['replicas refused', /1 of 2/, { info: replica(), known: [ADDRESS], options: { minReplicas: 2 } }],
  ['replicas accepted', /Unset REDIS_MIN_REPLICAS/, { known: [ADDRESS], options: { minReplicas: 0 } }],
])('finds %s: %s', (kind, words, facts) => {
  const said = findings(facts).map(({ check, status = 'warning', found, risk, fix }) => [
    `${check} ${status}`,
    `${found} ${risk} ${fix}`,
  ]);
  expect(said).toEqual([[kind, expect.stringMatching(words)]]);
});
