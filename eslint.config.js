import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import ts from 'typescript-eslint';

/** The folders of src, top to bottom. A folder imports only from those below it. */
const layers = ['cli', 'dashboard', 'ops', 'webhooks', 'stock', 'http', 'config', 'lock', 'redis'];

const forbid = (files, patterns) => ({ files, rules: { 'no-restricted-imports': ['error', { patterns }] } });

const lockInternals = {
  regex: '^(\\.\\./)+lock/(?!index\\.js$)',
  message: 'Use the exports of lock/index.js.',
};

function layerRule(layer, depth) {
  const above = layers.slice(0, depth);
  const sealed = layer === 'lock' ? [] : [lockInternals];
  const upward = { regex: `^(\\.\\./)+(${above.join('|')})/`, message: `${layer}/ imports downward only.` };
  const root = {
    regex: '^(\\.\\./)+(main|app\\.module|serve)\\.js$',
    message: 'Only cli/ starts the service.',
  };
  // lock/drivers/redis is no layer, but ../redis/ is allowed from everywhere, so the name cannot mislead.
  return forbid([`src/${layer}/**`], depth === 0 ? sealed : [...sealed, upward, root]);
}

export default defineConfig(
  { ignores: ['dist', 'coverage', '.seckill', '.bench', '.released'] },
  js.configs.recommended,
  {
    files: ['**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }] },
  },
  {
    files: ['src/**/*.ts'],
    rules: { '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }] },
  },
  ...layers.map(layerRule),
  forbid(
    ['src/stock/rules/**'],
    [{ regex: '^(?!\\./)', message: 'The rules are pure: no I/O and no Nest.' }],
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
    files: ['**/*.js'],
    languageOptions: { globals: { process: 'readonly', console: 'readonly', URL: 'readonly' } },
  },
);
