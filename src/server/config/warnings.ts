// Settings that are valid but probably not what was meant. They never stop start-up.
import { parse } from 'dotenv';
import type { Diagnosis } from '../../stock/store/services.js';
import { FROM_FILE, mergeSources, readDotEnv, readEnvironment, SECRETS } from './environment.js';
import type { Environment } from './variables.js';

const MIN_TOKEN_BYTES = 16;
/** RFC 7518 asks this of an HS256 key. */
const MIN_JWT_SECRET_BYTES = 32;
/** The Standard Webhooks specification asks this. */
const MIN_WEBHOOK_KEY_BYTES = 24;

/** The variables whose value is free text, so that a mangled one is still accepted. */
const FREE_TEXT = [...FROM_FILE, 'KEY_PREFIX', 'BUYER_JWT_ISSUER', 'BUYER_JWT_AUDIENCE'];

const ASSIGNMENT = /^\s*(?:export\s+)?(\w+)[ \t]*=(.*)$/gm;
/** An unquoted value with a # that no space sets apart as a comment. */
const CUT_AT_HASH = /^(?:\s*[^\s'"`#][^#]*)?(?<!\s)#(?! )/;
const UNEXPANDED = /\$\(.+\)|\$\{.+\}|^\$[A-Z_]+$/;
const QUOTED = /^(['"`]).*\1$|^[“‘].*[”’]$/s;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

const OTHER_VALUE = 'The service runs with another value than the one that you meant.';

/** What start-up warns of and `seckill doctor` reports. No warning quotes a value. */
export function configWarnings(): Diagnosis[] {
  const dotEnv = readDotEnv();
  const values = readEnvironment();
  return [
    ...misreadLines(dotEnv),
    ...ignoredFiles(mergeSources(dotEnv)),
    ...mangledValues(values),
    ...weakSecrets(values),
    ...looseChecks(values),
  ];
}

function warning(found: string, risk: string, fix: string): Diagnosis {
  return { check: 'configuration', found, risk, fix };
}

function* misreadLines(dotEnv: string): Iterable<Diagnosis> {
  const lines = [...dotEnv.matchAll(ASSIGNMENT)];
  for (const name of FREE_TEXT.filter((name) => !process.env[name]?.trim())) {
    const own = lines.filter((line) => line[1] === name);
    const values = own.map(([line]) => parse(line)[name]);
    if (CUT_AT_HASH.test(own.at(-1)?.[2] ?? '')) {
      const fix = name.endsWith('_URL') ? 'Write the # as %23.' : 'Put quotes around the value.';
      yield warning(`${name} in .env is cut short at a #, which starts a comment.`, OTHER_VALUE, fix);
    }
    if (values.some((value) => value && value !== values.at(-1)))
      yield warning(`${name} is set twice in .env, and the last line wins.`, OTHER_VALUE, 'Keep one line.');
    if (own.length === 0 && lines.some((line) => line[1]!.toUpperCase() === name && line[2]!.trim()))
      yield warning(`${name} is not in capitals in .env, so it is unset.`, OTHER_VALUE, 'Use capitals.');
  }
}

function* ignoredFiles(values: Environment): Iterable<Diagnosis> {
  for (const name of FROM_FILE.filter((name) => values[name] && values[`${name}_FILE`]))
    yield warning(`${name} is set, so ${name}_FILE is not read.`, OTHER_VALUE, 'Set only one of them.');
}

function* mangledValues(values: Environment): Iterable<Diagnosis> {
  for (const name of FREE_TEXT) {
    const value = values[name]?.trim() ?? '';
    if (UNEXPANDED.test(value)) {
      const found = `${name} holds a shell command or variable as plain text. Neither is expanded in .env.`;
      yield warning(found, OTHER_VALUE, 'Paste the value itself.');
    }
    if (QUOTED.test(value)) {
      const found = `${name} has quotes as part of its value, as \`docker run --env-file\` leaves them.`;
      yield warning(found, OTHER_VALUE, 'Remove the quotes.');
    }
  }
}

function* weakSecrets(values: Environment): Iterable<Diagnosis> {
  for (const name of SECRETS) {
    const value = values[name]?.trim();
    if (!value) continue;
    const isWebhook = name.startsWith('WEBHOOK_');
    const bytes = Buffer.byteLength(isWebhook ? Buffer.from(value.replace(/^whsec_/, ''), 'base64') : value);
    const least = isWebhook
      ? MIN_WEBHOOK_KEY_BYTES
      : name.startsWith('BUYER_')
        ? MIN_JWT_SECRET_BYTES
        : MIN_TOKEN_BYTES;
    if (bytes >= least) continue;
    const command = isWebhook ? 'echo whsec_$(openssl rand -base64 32)' : 'openssl rand -hex 32';
    yield warning(
      `${name} is shorter than ${least} bytes. It may be a placeholder, or have been cut short.`,
      'Whoever guesses it can act with it.',
      `Replace it with the output of \`${command}\`.`,
    );
  }
}

function* looseChecks(values: Environment): Iterable<Diagnosis> {
  const jwks = URL.parse(values.BUYER_JWKS_URL ?? '');
  const unset = ['BUYER_JWT_ISSUER', 'BUYER_JWT_AUDIENCE'].filter((name) => !values[name]);
  if (jwks && unset.length > 0) {
    yield warning(
      `BUYER_JWKS_URL is set without ${unset.join(' and ')}.`,
      "A provider's keys may also sign for its other tenants and applications, whose tokens could then buy as your buyers.",
      `Set ${unset.join(' and ')} to what your own tokens carry.`,
    );
  }
  if (jwks?.protocol === 'http:' && !LOOPBACK.test(jwks.hostname)) {
    yield warning(
      'BUYER_JWKS_URL is plain http.',
      'Whoever can change that traffic can sign tokens for any buyer.',
      'Use https.',
    );
  }
  if (values.TRUST_PROXY?.trim().toLowerCase() === 'true' && Number(values.RATE_LIMIT_PER_MINUTE) > 0) {
    yield warning(
      'TRUST_PROXY is true, so a caller chooses its own address with X-Forwarded-For.',
      'The rate limit does not hold for callers who name no buyer.',
      'Set TRUST_PROXY to the number of proxies, or to their addresses.',
    );
  }
}
