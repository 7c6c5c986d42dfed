// Holds each request to Redis back for a millisecond. Argument: the port of Redis.
import { setTimeout as sleep } from 'node:timers/promises';
import { FaultProxy } from '../../test/support/proxy.js';

const proxy = await FaultProxy.start(Number(process.argv[2]));
proxy.onRequest = () => sleep(1);
console.log(`Ready on ${proxy.redisUrl}`);
