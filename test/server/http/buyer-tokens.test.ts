import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Logger } from '@nestjs/common';
import { exportJWK, generateKeyPair, SignJWT, type JWK } from 'jose';
import { loadConfig } from '../../../src/server/config/config.js';
import { BuyerTokens } from '../../../src/server/http/buyer-tokens.js';
import { SigningKeys } from '../../../src/server/http/signing-keys.js';
import { ADMIN_TOKEN } from '../../support/instance.js';
import { JWT_SECRET } from '../../support/shop.js';
import { until } from '../../support/until.js';

Logger.overrideLogger(false);
const servers: Server[] = [];
afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

const inSeconds = (seconds: number) => Math.floor(Date.now() / 1000) + seconds;

async function signer(alg: string, kid?: string) {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  const sign = (claims = {}) =>
    new SignJWT({ sub: 'ann', exp: inSeconds(600), ...claims })
      .setProtectedHeader({ alg, kid })
      .sign(privateKey);
  return { jwk: { ...(await exportJWK(publicKey)), kid }, sign };
}

async function provider(keys: JWK[]) {
  const state = { keys, down: false, fetches: 0, url: '' };
  const server = createServer((_, response) => {
    state.fetches++;
    response.writeHead(state.down ? 500 : 200).end(JSON.stringify({ keys: state.keys }));
  });
  servers.push(server);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  state.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/keys`;
  return state;
}

/** Returns a check that gives the token's buyer, or the code of its refusal. */
async function verifier(env: Record<string, string>) {
  const usual = { STORE_URL: 'memory:', ADMIN_TOKEN, BUYER_JWT_ISSUER: '*', BUYER_JWT_AUDIENCE: '*' };
  const tokens = new BuyerTokens(loadConfig({ ...usual, ...env }));
  await tokens.onModuleInit();
  return async (token: string | Promise<string>) =>
    tokens.buyerOf(await token).then(
      ({ buyerId }) => buyerId,
      ({ code }) => code,
    );
}

test.concurrent('keys of the usual algorithms are fetched once, at start-up', async () => {
  const algorithms = ['RS512', 'PS256', 'ES384', 'ES512', 'EdDSA', 'Ed25519'];
  const signers = await Promise.all(algorithms.map((alg) => signer(alg, alg)));
  const jwks = await provider(signers.map(({ jwk }) => jwk));
  const check = await verifier({ BUYER_JWKS_URL: jwks.url });
  expect(jwks.fetches).toBe(1);
  for (const { sign } of signers) expect(await check(sign())).toBe('ann');
  expect(await check('not-a-token')).toBe('unauthorized');
  expect(jwks.fetches).toBe(1);
});

test.concurrent.each([[true], [false]])('a new key works at once (with a kid: %s)', async (hasKid) => {
  const [old, fresh, stranger] = await Promise.all(
    ['a', 'b', 'c'].map((kid) => signer('ES256', hasKid ? kid : undefined)),
  );
  const jwks = await provider([old!.jwk]);
  const check = await verifier({ BUYER_JWKS_URL: jwks.url });
  jwks.keys.push(fresh!.jwk);
  expect(await check(fresh!.sign())).toBe('ann');
  expect(await check(old!.sign())).toBe('ann');
  expect(await check(stranger!.sign())).toBe('unauthorized');
});

test.concurrent(
  'in an outage known keys work, and a crowd with an unknown one is busy and shares a fetch',
  async () => {
    const [known, unknown] = await Promise.all([signer('ES256', 'a'), signer('ES256', 'b')]);
    const token = await unknown.sign();
    const jwks = await provider([known.jwk]);
    const check = await verifier({ BUYER_JWKS_URL: jwks.url });
    jwks.down = true;
    const codes = await Promise.all(Array.from({ length: 200 }, () => check(token)));
    expect(new Set(codes)).toEqual(new Set(['busy']));
    expect(jwks.fetches).toBe(2);
    expect(await check(known.sign())).toBe('ann');
  },
);

test.concurrent('a withdrawn key stops working with no request to prompt it', async () => {
  const { jwk, sign } = await signer('ES256', 'a');
  const jwks = await provider([jwk]);
  const keys = new SigningKeys(new URL(jwks.url), 50);
  await keys.start();
  jwks.keys = [];
  await until('two refreshes', () => jwks.fetches >= 3);
  keys.stop();
  await expect(keys.verify(await sign(), {})).rejects.toThrow(/no applicable key/);
});

test.concurrent('keys that cannot be fetched again are not trusted for ever', async () => {
  const { jwk, sign } = await signer('ES256', 'a');
  const jwks = await provider([jwk]);
  const keys = new SigningKeys(new URL(jwks.url), 60_000, 0);
  await keys.start();
  keys.stop();
  jwks.down = true;
  await expect(keys.verify(await sign(), {})).rejects.toMatchObject({ code: 'busy' });
});

test.concurrent.each<[object, Record<string, string>, string]>([
  [{ nbf: 4 }, {}, 'ann'],
  [{ exp: 0 }, {}, 'ann'],
  [{ nbf: 30 }, {}, 'unauthorized'],
  [{ exp: -6 }, {}, 'unauthorized'],
  [{ iss: 'any', aud: 'any' }, {}, 'ann'],
  [{ iss: 'other' }, { BUYER_JWT_ISSUER: 'shop' }, 'unauthorized'],
  [{ client_id: 'sale' }, { BUYER_JWT_AUDIENCE: 'sale' }, 'ann'],
  [{ client_id: 'other' }, { BUYER_JWT_AUDIENCE: 'sale' }, 'unauthorized'],
  [{ client_id: 'sale', aud: 'other' }, { BUYER_JWT_AUDIENCE: 'sale' }, 'unauthorized'],
  [{ is_anonymous: true }, {}, 'unauthorized'],
  [{ firebase: { sign_in_provider: 'anonymous' } }, {}, 'unauthorized'],
  [{ amr: ['unauthenticated'] }, {}, 'unauthorized'],
  [{ is_anonymous: false, firebase: { sign_in_provider: 'password' }, amr: ['pwd'] }, {}, 'ann'],
  [{ is_anonymous: true }, { BUYER_JWT_ALLOW_ANONYMOUS: 'true' }, 'ann'],
])('with either kind of key, the claims %j under %j give %s', async (claims, env, outcome) => {
  const { jwk, sign } = await signer('ES256', 'a');
  const signWithSecret = (claims: object) =>
    new SignJWT({ sub: 'ann', exp: inSeconds(600), ...claims })
      .setProtectedHeader({ alg: 'HS256' })
      .sign(Buffer.from(JWT_SECRET));
  for (const [signed, check] of [
    [sign, await verifier({ BUYER_JWKS_URL: (await provider([jwk])).url, ...env })],
    [signWithSecret, await verifier({ BUYER_JWT_SECRET: JWT_SECRET, ...env })],
  ] as const) {
    // The table gives times in seconds from now.
    const dated = Object.entries(claims).map(([name, value]) => [
      name,
      typeof value === 'number' ? inSeconds(value) : value,
    ]);
    expect(await check(signed(Object.fromEntries(dated)))).toBe(outcome);
  }
});
