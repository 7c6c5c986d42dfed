import { PostgresServer } from '../support/postgres-server.js';
import { lockContract } from './contract/contract.js';

lockContract('PostgreSQL', { start: () => PostgresServer.start() });
