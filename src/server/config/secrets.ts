// Readers of secrets. Each refuses a value that can be guessed, or that is not the one that was meant.
import { STAFF_ROLES, type StaffView } from '../../contract/views.js';
import { fail } from './variables.js';

const MIN_TOKEN_LENGTH = 16;
/** Events give these as the actor of a change that no member of staff made. */
const RESERVED_NAMES = ['shop', 'buyer', 'system'];

export interface StaffToken {
  name: string;
  role: StaffView['role'];
  token: string;
}

export function shopToken(text: string): string {
  if (!/^[ -~]{1,512}$/.test(text)) fail('must be at most 512 ASCII characters');
  return text.length < MIN_TOKEN_LENGTH ? fail(`must have at least ${MIN_TOKEN_LENGTH} characters`) : text;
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
  // Entries with only a space between them would be read as one, and the first would get a token that nobody holds.
  if (/\s/.test(token)) fail('has a space in its token. Separate entries with commas or line breaks');
  return { name, role, token: shopToken(token) };
}
