import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const TESTS = fileURLToPath(new URL('test', import.meta.url));

/**
 * A suite that calls `startStore` or `Shop.start`, itself or through a helper, runs on Redis in `npm test` and again on
 * PostgreSQL in `npm run test:postgres`. To run once, it says why in a comment that starts with "// Redis only:".
 */
function runsOnBothStores(suite) {
  if (/^\/\/ Redis only: /m.test(readFileSync(suite, 'utf8'))) return false;
  const files = new Set([suite]);
  for (const file of files) {
    const source = readFileSync(file, 'utf8');
    if (/\b(startStore|Shop\.start)\(/.test(source)) return true;
    for (const [, path] of source.matchAll(/^(?:import|\}) .*from '(\.[^']*)\.js';$/gm)) {
      const imported = join(dirname(file), `${path}.ts`);
      if (helpers.includes(imported)) files.add(imported);
    }
  }
  return false;
}

// The two functions are defined in test/support, so importing from there says nothing.
const sources = readdirSync(TESTS, { recursive: true }).map((name) => join(TESTS, name));
const helpers = sources.filter((file) => dirname(file) !== join(TESTS, 'support'));
const runOnce = sources.filter((file) => file.endsWith('.test.ts') && !runsOnBothStores(file));

/** These drive a browser, nginx or whole topologies. `npm run test:slow` has them, to keep `npm test` under ten minutes. */
const SLOW =
  '/test/(chaos/|dashboard/|deploy/|examples/|client/browser|cli/demo|sale/backends|server/openapi/)';

const project = {
  roots: ['<rootDir>/test'],
  testRegex: '\\.test\\.ts$',
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['ts-jest', { useESM: true }] },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
};

export default {
  projects: [
    { ...project, displayName: 'default', testPathIgnorePatterns: [SLOW] },
    { ...project, displayName: 'slow', testPathIgnorePatterns: [`^(?!.*${SLOW})`] },
    {
      ...project,
      displayName: 'postgres',
      // A testRegex of its own would give way to one on the command line.
      testPathIgnorePatterns: runOnce.map((file) => `/test${file.slice(TESTS.length)}$`),
      globals: { SALE_STORE: 'postgres' },
    },
  ],
  // Most tests wait on other processes, so three files at a time suit even two cores.
  maxWorkers: 3,
  testTimeout: 60_000,
};
