// Builds the package nest-seckill-lock from src/lock, and writes its tarball to the repository's root or to FOLDER.
// Usage: npm run pack:lock [-- FOLDER]
//
// Everything is compiled to CommonJS, so a process has one LockService and one set of errors however it loads
// them. The few files that import Nest are also compiled to ESM, because Nest 12 is ESM and jest cannot require it.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { dirname, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';
import { inlineAssets } from './inline-assets.js';

const ROOT = fileURLToPath(new URL('..', import.meta.url));
const SOURCE = join(ROOT, 'src');
const ENTRY = join(SOURCE, 'lock/index.ts');
const read = (path) => readFileSync(path, 'utf8');
const project = JSON.parse(read(join(ROOT, 'package.json')));

const NEST_VERSIONS = '^10.0.0 || ^11.0.0 || ^12.0.0';
const peerDependencies = {
  '@nestjs/common': NEST_VERSIONS,
  '@nestjs/core': NEST_VERSIONS,
  'node-zookeeper-client': project.peerDependencies['node-zookeeper-client'],
  pg: project.peerDependencies.pg,
  rxjs: '^7.1.0',
};
const manifest = {
  name: 'nest-seckill-lock',
  version: project.version,
  description: 'A distributed lock for NestJS and plain Node, on Redis, Redlock, PostgreSQL or ZooKeeper',
  license: project.license,
  type: 'commonjs',
  engines: project.engines,
  main: './dist/lock/index.js',
  types: './dist/lock/index.d.ts',
  exports: {
    '.': { import: './dist/lock/index.mjs', default: './dist/lock/index.js' },
    './core': './dist/lock/core/index.js',
    './package.json': './package.json',
  },
  // TypeScript's node10 resolution does not read `exports`.
  typesVersions: { '*': { core: ['./dist/lock/core/index.d.ts'] } },
  dependencies: { acorn: '^8.11.0', ioredis: '^5.4.1 || ^6.0.0' },
  peerDependencies,
  peerDependenciesMeta: Object.fromEntries(
    Object.keys(peerDependencies).map((name) => [name, { optional: true }]),
  ),
};

/** Compiles all that the entry point reaches, and returns those source files. */
function compileToCommonJs(options) {
  const host = ts.createCompilerHost(options);
  host.readFile = (path) => {
    if (!resolve(path).startsWith(SOURCE) || !path.endsWith('.ts')) return ts.sys.readFile(path);
    // TypeScript would move this `require` into a callback, where a bundler no longer sees the `try` around it.
    return inlineAssets(read(path), path).replace(
      /\(await import\(('[^.'][^']*')\)\)\.default/g,
      'require($1)',
    );
  };
  const program = ts.createProgram([ENTRY], options, host);
  const { diagnostics } = program.emit();
  if (diagnostics.length > 0) throw new Error(ts.formatDiagnostics(diagnostics, host));
  return program.getSourceFiles().filter(({ fileName }) => resolve(fileName).startsWith(SOURCE));
}

function addEsmCopies(files, options) {
  const paths = files.map(({ fileName }) => resolve(fileName));
  const compilerOptions = { ...options, module: ts.ModuleKind.ESNext };
  for (const { fileName, text } of files) {
    const pointAtCopies = (code) =>
      code.replace(/'(\.[^']*)\.js'/g, (specifier, stem) =>
        paths.includes(resolve(dirname(fileName), `${stem}.ts`)) ? `'${stem}.mjs'` : specifier,
      );
    const stem = join(options.outDir, relative(SOURCE, fileName)).replace(/\.ts$/, '');
    writeFileSync(`${stem}.mjs`, pointAtCopies(ts.transpileModule(text, { compilerOptions }).outputText));
    writeFileSync(`${stem}.d.mts`, pointAtCopies(read(`${stem}.d.ts`)));
  }
}

/** The lock shares src/backends with the service, whose dependencies this package does not have. */
function checkImports({ fileName, text }) {
  for (const { fileName: specifier } of ts.preProcessFile(text, true, true).importedFiles) {
    const name = /^(@[^/]+\/)?[^/]+/.exec(specifier)[0];
    if (name.startsWith('.') || isBuiltin(specifier)) continue;
    if (name in manifest.dependencies || name in peerDependencies) continue;
    throw new Error(`${relative(ROOT, fileName)} imports ${name}, which ${manifest.name} does not declare`);
  }
}

const folder = mkdtempSync(join(tmpdir(), 'nest-seckill-lock-'));
try {
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), ts.sys.readFile);
  const overrides = { module: 'commonjs', moduleResolution: 'bundler', types: [], noCheck: true };
  const { options } = ts.convertCompilerOptionsFromJson(
    { ...config.compilerOptions, ...overrides, rootDir: SOURCE, outDir: join(folder, 'dist') },
    ROOT,
  );
  const files = compileToCommonJs(options);
  files.forEach(checkImports);
  addEsmCopies(
    files.filter(({ fileName, text }) => resolve(fileName) === ENTRY || text.includes("from '@nestjs/")),
    options,
  );
  writeFileSync(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  copyFileSync(join(SOURCE, 'lock/README.md'), join(folder, 'README.md'));
  copyFileSync(join(ROOT, 'LICENSE'), join(folder, 'LICENSE'));
  const destination = resolve(process.argv[2] ?? ROOT);
  execFileSync('npm', ['pack', '--silent', '--pack-destination', destination, folder], { stdio: 'inherit' });
} finally {
  rmSync(folder, { recursive: true, force: true });
}
