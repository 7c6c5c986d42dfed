import { RedlockNodes } from '../support/redlock.js';
import { lockContract } from './contract/contract.js';

lockContract('Redlock', { start: () => RedlockNodes.start() });
