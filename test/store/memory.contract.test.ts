import { storeContract } from './contract/contract.js';

storeContract('memory', { inProcess: true, start: async () => ({ url: 'memory:', stop: async () => {} }) });
