import { storeContract } from './contract/contract.js';

const noServer = { url: 'memory:', stop: () => Promise.resolve() };

storeContract('memory', { inProcess: true, start: () => Promise.resolve(noServer) });
