import type { LockDriver, LockModuleOptions, LockService } from '../../../src/lock/index.js';
import { until } from '../../support/until.js';
import { Services } from '../support.js';
import { callerTests } from './callers.js';
import { exclusionTests } from './exclusion.js';
import { kindTests } from './kinds.js';
import { leaseLengthTests } from './lease-length.js';
import { operatorTests } from './operator.js';
import { processTests } from './processes.js';
import { serverTests, type ServerFaults } from './servers.js';

export interface Backend {
  /** Starts the servers. A backend with no URL that two services can share gives a driver. */
  start(): Promise<{ url?: string; driver?: LockDriver; stop(): Promise<unknown> } & ServerFaults>;
  /** The faults that can befall this backend, and that `start` gives. */
  faults?: (keyof ServerFaults)[];
  /** False if it lives inside one process. */
  processes?: false;
  /** False if the lease is the module's, and a call may not name another, extend it or set minHoldMs. */
  leasePerCall?: false;
}

export interface Context {
  backend: Backend;
  leaseMs: number;
  options: () => LockModuleOptions;
  /** Services with connections of their own, which stand for other processes. Tests share them, but no keys. */
  peers: () => [LockService, LockService, LockService, LockService, LockService];
  /** A service whose keys all start with `lock:`, and whose name is `the prefixed one`. */
  prefixed: () => LockService;
  open: (more?: LockModuleOptions) => Promise<LockService>;
  faults: () => Required<ServerFaults>;
}

/** The service's default, which every backend must take. */
const LEASE_MS = 2000;

/** What every backend promises. A backend joins with `lockContract(name, { start })`. */
export function lockContract(name: string, backend: Backend) {
  describe(`the lock on ${name}`, () => {
    const services = new Services();
    let servers: Awaited<ReturnType<Backend['start']>> | undefined;
    let peers: ReturnType<Context['peers']>;
    let prefixed: LockService;
    const options = () => ({ url: servers!.url, driver: servers!.driver, leaseMs: LEASE_MS });
    const open = async (more?: LockModuleOptions) => {
      const locks = await services.open({ ...options(), ...more });
      await until('the backend to answer', () => locks.ping().then(() => true));
      return locks;
    };

    beforeAll(async () => {
      servers = await backend.start();
      peers = await Promise.all([open(), open(), open(), open(), open()]);
      prefixed = await open({ keyPrefix: 'lock:', name: 'the prefixed one' });
    });
    afterAll(async () => {
      await services.close();
      await servers?.stop();
    });

    const faults = () => servers as Required<ServerFaults>;
    const context = {
      backend,
      options,
      open,
      faults,
      leaseMs: LEASE_MS,
      peers: () => peers,
      prefixed: () => prefixed,
    };
    describe('exclusion', () => exclusionTests(context));
    describe('kinds of lock', () => kindTests(context));
    describe('the length of a lease', () => leaseLengthTests(context));
    describe('for its callers', () => callerTests(context));
    describe('for an operator', () => operatorTests(context));
    if (backend.processes !== false) describe('in separate processes', () => processTests(context));
    if (backend.faults) describe('when its server is at fault', () => serverTests(context));
  });
}
