import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

/** The folders of src, top to bottom. A folder imports only from those below it. */
const layers = ['cli', 'dashboard', 'server', 'stores', 'stock', 'client', 'contract', 'lock', 'backends'];

const forbid = (files, patterns) => ({ files, rules: { 'no-restricted-imports': ['error', { patterns }] } });

const lockInternals = {
  regex: '^(\\.\\./)+lock/(?!index\\.js$)',
  message: 'Use the exports of lock/index.js.',
};

/** Only the lock's drivers and a server's own store know that server. */
const servers = {
  redis: { regex: '^ioredis$|/redis/', message: 'Only the Redis store knows Redis. Use StockStore.' },
  postgres: {
    regex: '^pg$|/postgres/',
    message: 'Only the PostgreSQL store knows PostgreSQL. Use StockStore.',
  },
};

function patternsOf(layer, { knownServers = [], mayImport = [] } = {}) {
  const depth = layers.indexOf(layer);
  const above = layers.slice(0, depth).filter((name) => !mayImport.includes(name));
  const upward = { regex: `^(\\.\\./)+(${above.join('|')})/`, message: `${layer}/ imports downward only.` };
  const belowLock = depth >= layers.indexOf('lock');
  const unknownServers = Object.keys(servers).filter((name) => !knownServers.includes(name));
  return [
    ...(depth === 0 ? [] : [upward]),
    ...(belowLock ? [] : [lockInternals, ...unknownServers.map((name) => servers[name])]),
  ];
}

export default defineConfig(
  { ignores: ['dist', 'coverage', '.seckill', '.bench'] },
  js.configs.recommended,
  {
    files: ['**/*.{ts,tsx}'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  {
    files: ['src/**/*.{ts,tsx}'],
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  forbid(['src/*.ts'], Object.values(servers)),
  ...layers.map((layer) => forbid([`src/${layer}/**`], patternsOf(layer))),
  ...Object.keys(servers).map((name) =>
    forbid([`src/stores/${name}/**`], patternsOf('stores', { knownServers: [name] })),
  ),
  forbid(['src/stores/stores.ts'], patternsOf('stores', { knownServers: Object.keys(servers) })),
  // These put a module together, and so choose its store or its parts.
  forbid(['src/stock/*.ts'], patternsOf('stock', { mayImport: ['stores'] })),
  forbid(['src/server/app.module.ts'], patternsOf('server', { mayImport: ['dashboard'] })),
  forbid(
    ['src/stock/rules/**'],
    [
      {
        regex: '^(?!\\./|\\.\\./\\.\\./contract/|\\.\\./views\\.js$|node:crypto$)',
        message: 'The rules are pure: no I/O and no Nest.',
      },
    ],
  ),
  forbid(
    ['src/client/**', 'src/contract/**'],
    [{ regex: '^(?!\\./|\\.\\./contract/)', message: 'The client runs in a browser, with no dependency.' }],
  ),
  {
    // Tests read untyped JSON from real servers.
    files: ['test/**/*.ts'],
    rules: Object.fromEntries(
      [
        'explicit-any',
        'unsafe-argument',
        'unsafe-assignment',
        'unsafe-call',
        'unsafe-member-access',
        'unsafe-return',
      ].map((rule) => [`@typescript-eslint/no-${rule}`, 'off']),
    ),
  },
  {
    files: ['**/*.{js,cjs}'],
    languageOptions: {
      globals: { __dirname: 'readonly', process: 'readonly', console: 'readonly', URL: 'readonly' },
    },
  },
  {
    files: ['examples/shop/page/*.js'],
    languageOptions: {
      globals: Object.fromEntries(
        ['document', 'location', 'fetch', 'URLSearchParams', 'CSS'].map((name) => [name, 'readonly']),
      ),
    },
  },
);
