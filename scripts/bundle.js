// Bundles what runs in a browser. `npm run build` runs it after the compiler.
import { build } from 'esbuild';

/** The oldest browsers that the manual names. */
const BROWSERS = ['chrome94', 'firefox93', 'safari15'];

const BUNDLES = [
  { entryPoints: ['src/client/index.ts'], outfile: 'dist/browser/client.js' },
  { entryPoints: ['src/dashboard/page/main.tsx'], outfile: 'dist/dashboard/page/main.js' },
  { entryPoints: ['src/dashboard/page/style.css'], outfile: 'dist/dashboard/page/main.css' },
];

await Promise.all(
  BUNDLES.map((options) =>
    build({ bundle: true, minify: true, format: 'esm', target: BROWSERS, logLevel: 'warning', ...options }),
  ),
);
