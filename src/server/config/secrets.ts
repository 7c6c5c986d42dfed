// Readers of secrets. Each refuses a value that can be guessed, or that is not the one that was meant.
import { STAFF_ROLES, type StaffView } from '../../contract/views.js';
import { fail, literal } from './variables.js';

/** What the Compose files give an instance that has no ADMIN_TOKEN. */
export const DEMO_TOKEN = 'demo-token';

const MIN_TOKEN_BYTES = 16;
/** RFC 7518 asks this of an HS256 key. */
const MIN_JWT_SECRET_BYTES = 32;
/** The Standard Webhooks specification asks this. */
const MIN_WEBHOOK_KEY_BYTES = 24;
/** Events give these as the actor of a change that no member of staff made. */
const RESERVED_NAMES = ['shop', 'buyer', 'system'];

export interface StaffToken {
  name: string;
  role: StaffView['role'];
  token: string;
}

export function shopToken(text: string, mayBeShort = false): string {
  if (!/^[ -~]{1,512}$/.test(text)) fail('must be at most 512 ASCII characters');
  if (mayBeShort) return text;
  if (text === DEMO_TOKEN)
    fail("the demo's token works only with DEMO=true. Set one from `openssl rand -hex 32`");
  return atLeast(MIN_TOKEN_BYTES, text);
}

export function jwtSecret(text: string): string {
  // Anyone who knows a public key or its address could sign tokens with it.
  if (/^(https?:\/\/|-----BEGIN)/i.test(text))
    fail('must be a shared secret. For public keys, set BUYER_JWKS_URL in its place');
  return atLeast(MIN_JWT_SECRET_BYTES, text);
}

export function webhookSecret(text: string): string {
  const key = text.replace(/^whsec_/, '');
  const isBase64 = /^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/.test(key);
  if (isBase64 && Buffer.byteLength(key, 'base64') >= MIN_WEBHOOK_KEY_BYTES) return text;
  return fail(
    `must be whsec_ and a base64 key of ${MIN_WEBHOOK_KEY_BYTES} bytes or more, such as \`openssl rand -base64 32\` prints`,
  );
}

function atLeast(bytes: number, text: string): string {
  if (Buffer.byteLength(text) >= bytes) return text;
  return fail(
    `is shorter than ${bytes} bytes. Paste the output of \`openssl rand -hex 32\`. In .env, a value with a # or a $ needs single quotes`,
  );
}

/** A fault names its entry by number, since a token may stand where the name should. */
export function staffTokens(text: string): StaffToken[] {
  const entries = text.split(/[,\r\n]/).filter((entry) => entry.trim());
  return entries.map((entry, index) => {
    try {
      return staffToken(entry);
    } catch (error) {
      return fail(`entry ${index + 1} ${(error as Error).message}`);
    }
  });
}

function staffToken(entry: string): StaffToken {
  const [, name = '', roleText = '', token = ''] =
    /^([^:]*):([^:]*):(.*)$/.exec(entry)?.map((part) => part.trim()) ?? [];
  const role = STAFF_ROLES.find((role) => role === roleText.toLowerCase());
  if (!role) fail(`must be name:role:token, where the role is one of ${STAFF_ROLES.join(', ')}`);
  if (
    !/^[\p{L}\p{N}][\p{L}\p{M}\p{N} .@_+'-]{0,63}$/u.test(name) ||
    RESERVED_NAMES.includes(name.toLowerCase())
  )
    fail(
      `needs a name of up to 64 letters, digits, spaces and .@_+'-, other than ${RESERVED_NAMES.join(', ')}`,
    );
  // Entries with anything else between them would be read as one, and the first would get a token that nobody holds.
  if (/\s|:(admin|support|read):/i.test(token))
    fail('has more after its token. Separate entries with commas or line breaks');
  return { name, role, token: shopToken(literal(token)) };
}
