import { ZooKeeperServer } from '../support/zookeeper-server.js';
import { lockContract } from './contract/contract.js';

lockContract('ZooKeeper', { start: () => ZooKeeperServer.start(), leasePerCall: false });
