import { RedisServer } from '../support/redis-server.js';
import { lockContract } from './contract/contract.js';

lockContract('Redis', { start: () => RedisServer.start() });
