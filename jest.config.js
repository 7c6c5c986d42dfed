/** These end-to-end tests run on Redis in `npm test`, and again on PostgreSQL in `npm run test:postgres`. test/support/sale-store.ts starts the server. */
const ON_BOTH_STORES = 'access|draw|faults|holds|overload|queries|race|rate-limit|requests|variants|webhooks';

const project = {
  roots: ['<rootDir>/test'],
  testRegex: '\\.test\\.ts$',
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['ts-jest', { useESM: true }] },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
};

export default {
  projects: [
    { ...project, displayName: 'default' },
    {
      ...project,
      displayName: 'postgres',
      // A testRegex of its own would give way to one on the command line.
      testPathIgnorePatterns: [`^(?!.*/test/sale/(${ON_BOTH_STORES})\\.test\\.ts$)`],
      globals: { SALE_STORE: 'postgres' },
    },
  ],
  // Most tests wait on other processes, so three files at a time suit even two cores.
  maxWorkers: 3,
  testTimeout: 60_000,
};
