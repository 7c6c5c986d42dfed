import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import type { Instance } from '../../support/instance.js';

export const MAX_MEGABYTES = 400;

/** Each instance's resident memory, in megabytes of a million bytes. */
export function residentMegabytes(instances: Instance[]) {
  return Promise.all(
    instances.map(async ({ child }) => {
      const { stdout } = await promisify(execFile)('ps', ['-o', 'rss=', '-p', `${child.process.pid}`]);
      return Math.round((Number(stdout) * 1024) / 1e6);
    }),
  );
}
