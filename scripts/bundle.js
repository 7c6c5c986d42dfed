// Bundles what runs in a browser. `npm run build` runs it after the compiler.
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';

/** The oldest browsers that the manual names. */
const BROWSERS = ['chrome94', 'firefox93', 'safari15'];

/** The licence of a library that is bundled has to go with it. */
const licences = ['preact', 'uplot'].map((name) => readFileSync(`node_modules/${name}/LICENSE`, 'utf8'));
const footer = { js: `/*\n${licences.join('\n')}*/` };

const BUNDLES = [
  { entryPoints: ['src/client/index.ts'], outfile: 'dist/browser/client.js' },
  { entryPoints: ['src/dashboard/page/main.tsx'], outfile: 'dist/dashboard/page/main.js', footer },
  { entryPoints: ['src/dashboard/page/style.css'], outfile: 'dist/dashboard/page/main.css' },
];

await Promise.all(
  BUNDLES.map((options) =>
    build({ bundle: true, minify: true, format: 'esm', target: BROWSERS, logLevel: 'warning', ...options }),
  ),
);
