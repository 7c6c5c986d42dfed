// Puts the text of the lock's Lua and SQL files into the code that reads them, so that the lock survives a bundler.
// Usage: node scripts/inline-assets.js FOLDER, which rewrites the compiled files in it.
import { readdirSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const READ_ASSET = /readFileSync\(\s*new URL\('([^']+)', import\.meta\.url\),\s*'utf8',?\s*\)/g;

/** `code` is the text of the file at `path`. */
export function inlineAssets(code, path) {
  const inlined = code.replace(READ_ASSET, (_, name) =>
    JSON.stringify(readFileSync(join(dirname(path), name), 'utf8')),
  );
  if (inlined.includes('import.meta')) {
    throw new Error(`${path} must read a file as readFileSync(new URL('./name', import.meta.url), 'utf8')`);
  }
  return inlined;
}

if (realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) {
  const folder = process.argv[2];
  for (const name of readdirSync(folder, { recursive: true }).filter((each) => each.endsWith('.js'))) {
    const path = join(folder, name);
    writeFileSync(path, inlineAssets(readFileSync(path, 'utf8'), path));
  }
}
