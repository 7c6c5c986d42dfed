import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { exportJWK, generateKeyPair, SignJWT, type KeyInput } from 'jose';
import type { Config } from '../config/config.js';
import { PRIVATE_PORT } from './private-port.js';

const BUYERS = 20;

/** Signs buyer tokens of the configured kind with a throwaway key, which the real sale would not accept. */
export class TokenIssuer {
  /** Empty if buyer tokens are off. */
  readonly tokens: string[] = [];
  /** The settings with which these tokens are valid. */
  settings: Pick<Config, 'BUYER_JWT_SECRET' | 'BUYER_JWKS_URL'> = {};
  private keyServer: Server | undefined;

  private constructor(private readonly config: Config) {}

  static async start(config: Config): Promise<TokenIssuer> {
    const issuer = new TokenIssuer(config);
    if (config.BUYER_JWT_SECRET) await issuer.useSecret();
    if (config.BUYER_JWKS_URL) await issuer.usePublishedKey();
    return issuer;
  }

  stop(): void {
    this.keyServer?.close().closeAllConnections();
  }

  private async useSecret(): Promise<void> {
    const secret = randomBytes(32).toString('hex');
    this.settings = { BUYER_JWT_SECRET: secret };
    await this.sign('HS256', Buffer.from(secret));
  }

  private async usePublishedKey(): Promise<void> {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const keys = JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), kid: 'warm-up' }] });
    const server = (this.keyServer = createServer((_, response) => response.end(keys)));
    await once(server.listen(PRIVATE_PORT).unref(), 'listening');
    this.settings = { BUYER_JWKS_URL: new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`) };
    await this.sign('ES256', privateKey);
  }

  private async sign(alg: string, key: KeyInput): Promise<void> {
    const { BUYER_JWT_ISSUER: iss, BUYER_JWT_AUDIENCE: aud } = this.config;
    while (this.tokens.length < BUYERS) {
      const token = new SignJWT({ sub: `warm-up-${this.tokens.length}`, iss, aud }).setExpirationTime('1m');
      this.tokens.push(await token.setProtectedHeader({ alg, kid: 'warm-up', typ: 'JWT' }).sign(key));
    }
  }
}
