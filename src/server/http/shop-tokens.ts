import { hash } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import type { Config } from '../config/config.js';
import { ThrottledLogger } from '../../backends/throttled-logger.js';
import type { StaffView } from '../../contract/views.js';

export function bearerTokenOf(headers: IncomingHttpHeaders): string | undefined {
  return /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1];
}

/** The fixed tokens that the shop and its staff hold. */
export class ShopTokens {
  /** By the token's hash, so that the time of a look-up shows nothing of a token. */
  private readonly holders = new Map<string, { variable: string; role: StaffView['role']; name?: string }>();
  private readonly logger = new ThrottledLogger('Access');

  constructor(config: Config) {
    // The current tokens come last, so that they replace what a previous list says of the same token.
    for (const suffix of ['_PREVIOUS', ''] as const) {
      this.add(`ADMIN_TOKEN${suffix}`, config[`ADMIN_TOKEN${suffix}`], 'admin');
      this.add(`READ_TOKEN${suffix}`, config[`READ_TOKEN${suffix}`], 'read');
      for (const { token, role, name } of config[`STAFF_TOKENS${suffix}`])
        this.add(`STAFF_TOKENS${suffix}`, token, role, name);
    }
  }

  holderOf(token: string | undefined): { role: StaffView['role']; name?: string } | undefined {
    const holder = token === undefined ? undefined : this.holders.get(hash('sha256', token));
    if (holder?.variable.endsWith('_PREVIOUS'))
      this.logger.warn('A previous secret is still in use', holder.variable, { staff: holder.name });
    return holder;
  }

  private add(variable: string, token: string | undefined, role: StaffView['role'], name?: string): void {
    if (token) this.holders.set(hash('sha256', token), { variable, role, name });
  }
}
