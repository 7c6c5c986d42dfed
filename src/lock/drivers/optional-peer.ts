import { LockUsageError } from '../errors.js';

/** Awaits the import of a client library that only the users of one backend install. */
export async function optionalPeer<Library>(name: string, imported: Promise<Library>): Promise<Library> {
  try {
    return await imported;
  } catch (cause) {
    if (!/MODULE_NOT_FOUND$/.test((cause as NodeJS.ErrnoException).code ?? '')) throw cause;
    throw new LockUsageError(`This lock backend needs the package "${name}": npm install ${name}`, { cause });
  }
}
