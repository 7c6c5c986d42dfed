import { PostgresServer } from '../support/postgres-server.js';
import { storeContract } from './contract/contract.js';

storeContract('PostgreSQL', { start: () => PostgresServer.start() });
