import type { LockModuleOptions } from '../../src/lock/index.js';
import { Child } from '../support/child.js';

const CORE = new URL('../../dist/lock/core/index.js', import.meta.url);

/** A plain process that runs `code` with the built lock open as `locks`. It starts far sooner than a Worker. */
export function lockProgram(options: LockModuleOptions, code: string) {
  const program = `
    import { LockService } from '${CORE.href}';
    const locks = await LockService.create(${JSON.stringify({ waitMs: 30_000, ...options })});
    ${code}`;
  return new Child(process.execPath, ['--input-type=module', '-e', program]);
}
