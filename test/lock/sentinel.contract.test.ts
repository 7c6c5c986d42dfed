import { RedisSentinel } from '../support/sentinel.js';
import { lockContract } from './contract/contract.js';

lockContract('Redis with Sentinel', { start: () => RedisSentinel.start({ downAfterMs: 30_000 }) });
