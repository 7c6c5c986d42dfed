import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Child } from '../support/child.js';

const ROOT = new URL('../../', import.meta.url);

/** A page's code blocks that are marked with `language`, as one program, and the lines it says it prints. */
export async function guideProgram(language: string, page = 'docs/lock-recipes.md') {
  const guide = await readFile(new URL(page, ROOT), 'utf8');
  const blocks = guide.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'));
  const program = [...blocks].map(([, code]) => code).join('\n');
  return { program, promised: [...program.matchAll(/\/\/ → (.*\n)/g)].map(([, line]) => line) };
}

/** Gives the program's exit code and output. */
export async function runProgram(program: string, variables: Record<string, string>) {
  // Inside the checkout, the package can import itself.
  const folder = await mkdtemp(fileURLToPath(new URL('test/lock/guide-', ROOT)));
  try {
    await writeFile(join(folder, 'guide.ts'), program);
    const env = { ...process.env, ...variables, NO_COLOR: '1', FORCE_COLOR: undefined };
    const child = new Child(process.execPath, ['--import', 'tsx', join(folder, 'guide.ts')], { env });
    return [await child.exited, child.output];
  } finally {
    await rm(folder, { recursive: true });
  }
}
