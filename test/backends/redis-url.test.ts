import { parseRedisUrl } from '../../src/backends/redis/redis-url.js';

test.each([
  ['redis://cache', { topology: 'single', addresses: [{ host: 'cache', port: 6379 }], tls: false, db: 0 }],
  [' REDISS://app:p%40ss@[::1]:7000/2 ', { addresses: [{ host: '::1', port: 7000 }], tls: true, db: 2 }],
  ['redis://app:p@ss@cache', { username: 'app', password: 'p@ss' }],
  [
    'redis+sentinel://:secret@a:1, b/shop/3?sentinelPassword=other',
    {
      addresses: [
        { host: 'a', port: 1 },
        { host: 'b', port: 26379 },
      ],
      masterName: 'shop',
      db: 3,
      password: 'secret',
      sentinelPassword: 'other',
    },
  ],
  ['rediss+cluster://a:1,b:2', { topology: 'cluster', tls: true }],
])('reads %s', (url, expected) => {
  expect(parseRedisUrl(url)).toMatchObject(expected);
});

test.each([
  ['localhost:6379', /must look like/],
  ['redis://:hunter2/x@cache', /percent-encoded/],
  ['redis://:hunter2@cache:port', /must look like/],
  ['http://:hunter2@cache', /must start with redis/],
  ['redis://:hunter2@a,b', /Several hosts/],
  ['redis+sentinel://:hunter2@a', /name the master/],
  ['redis://:hunter2@a/shop', /database number/],
  ['redis+cluster://:hunter2@a/1', /only database 0/],
  ['redis://a?password=hunter2', /unknown option, "password"/],
])('refuses %s without quoting the password', (url, reason) => {
  expect(() => parseRedisUrl(url)).toThrow(reason);
  expect(() => parseRedisUrl(url)).not.toThrow(/hunter2/);
});
