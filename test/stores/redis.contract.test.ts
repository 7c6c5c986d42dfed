import { RedisServer } from '../support/redis-server.js';
import { storeContract } from './contract/contract.js';

storeContract('Redis', { start: () => RedisServer.start() });
