import { MemoryLockDriver } from '../../src/lock/index.js';
import { lockContract } from './contract/contract.js';

const start = () => Promise.resolve({ driver: new MemoryLockDriver(), stop: () => Promise.resolve() });

lockContract('memory', { start, processes: false });
