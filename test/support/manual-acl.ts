import { readFileSync } from 'node:fs';

const manual = readFileSync(new URL('../../docs/deploying.md', import.meta.url), 'utf8');

/** The rules that the manual gives the user `seckill`, whose password is `secret`. */
export const ACL = /^ACL SETUSER seckill ([^`]+)/m.exec(manual)![1]!.trim().split(/\s+/);
export const CLUSTER_ACL = [...ACL, .../On a Cluster, add `([^`]+)`/.exec(manual)![1]!.split(' ')];
