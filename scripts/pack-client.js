// Builds the package nest-seckill-client from src/client, and writes its tarball to the repository's root or to FOLDER.
// Usage: npm run pack:client [-- FOLDER]
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const project = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const manifest = {
  name: 'nest-seckill-client',
  version: project.version,
  description: 'The client of the nest-seckill flash-sale service, for browsers and Node',
  license: project.license,
  type: 'module',
  sideEffects: false,
  main: './cjs/client/index.js',
  exports: {
    '.': { import: './esm/client/index.js', default: './cjs/client/index.js' },
    './package.json': './package.json',
  },
};

function compile(module, outDir) {
  const settings = {
    module,
    moduleResolution: 'bundler',
    target: 'es2022',
    types: ['node'],
    declaration: true,
  };
  const { options } = ts.convertCompilerOptionsFromJson(
    { ...settings, strict: true, noCheck: true, stripInternal: true, rootDir: 'src', outDir },
    ROOT,
  );
  const { diagnostics } = ts.createProgram([join(ROOT, 'src/client/index.ts')], options).emit();
  if (diagnostics.length > 0)
    throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options)));
}

const folder = mkdtempSync(join(tmpdir(), 'nest-seckill-client-'));
try {
  compile('esnext', join(folder, 'esm'));
  compile('commonjs', join(folder, 'cjs'));
  writeFileSync(join(folder, 'cjs/package.json'), '{ "type": "commonjs" }\n');
  writeFileSync(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  // The page's links lead to the rest of the manual, which this package does not carry.
  const page = readFileSync(join(ROOT, 'docs/client.md'), 'utf8');
  writeFileSync(join(folder, 'README.md'), page.replace(/\[([^\]]+)\]\((?!#)[^)]+\)/g, '$1'));
  copyFileSync(join(ROOT, 'LICENSE'), join(folder, 'LICENSE'));
  const destination = resolve(process.argv[2] ?? ROOT);
  execFileSync('npm', ['pack', '--silent', '--pack-destination', destination, folder], { stdio: 'inherit' });
} finally {
  rmSync(folder, { recursive: true, force: true });
}
