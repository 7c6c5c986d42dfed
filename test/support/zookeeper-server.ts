import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Child } from './child.js';
import { freePort } from './ports.js';
import { until } from './until.js';

type Settings = Record<string, string | number>;

/** Sessions, and so leases, from 100 ms to 10 minutes. */
export const SHORT_SESSIONS = { tickTime: 50, minSessionTimeout: 100, maxSessionTimeout: 600_000 };
/** As ZooKeeper is shipped: sessions from 4 s to 40 s. */
export const STOCK_SESSIONS = { tickTime: 2000 };

const HOMEBREW = ['/opt/homebrew/opt', '/usr/local/opt'];
const CLASS_PATH = [
  '/usr/share/java/zookeeper.jar',
  // Debian's manifest leaves out these parts of Netty, which TLS needs.
  ...['codec', 'resolver', 'transport-native-unix-common'].map((part) => `/usr/share/java/netty-${part}.jar`),
  ...HOMEBREW.flatMap((opt) => [`${opt}/zookeeper/libexec/*`, `${opt}/zookeeper/libexec/lib/*`]),
].join(delimiter);
const JAVA = HOMEBREW.map((opt) => `${opt}/openjdk/bin/java`).find((path) => existsSync(path)) ?? 'java';
const JAVA_OPTIONS = [
  '-Xmx256m',
  '-XX:TieredStopAtLevel=1',
  '-XX:+UseSerialGC',
  '-XX:-UsePerfData',
  '-Dzookeeper.jmx.log4j.disable=true',
  '-Dznode.container.checkIntervalMs=250',
];

/** A ZooKeeper of the test's own. Nodes and sessions survive `kill` and `revive`. */
export class ZooKeeperServer {
  child!: Child;

  private constructor(
    readonly port: number,
    readonly folder: string,
  ) {}

  /** `settings` are lines of zoo.cfg. */
  static async start(settings: Settings = SHORT_SESSIONS) {
    const server = await ZooKeeperServer.configure(settings);
    await server.revive().catch(async (error: unknown) => {
      await server.stop();
      throw error;
    });
    return server;
  }

  /** Lays out its folder. `revive` starts it. */
  static async configure(settings: Settings) {
    const folder = await mkdtemp(join(tmpdir(), 'seckill-zookeeper-'));
    const server = new ZooKeeperServer(await freePort(), folder);
    const lines = Object.entries({
      dataDir: folder,
      clientPort: server.port,
      clientPortAddress: '127.0.0.1',
      maxClientCnxns: 0,
      'admin.enableServer': 'false',
      '4lw.commands.whitelist': '*',
      preAllocSize: 1024,
      // Only the process dies in a test, never the machine.
      forceSync: 'no',
      ...settings,
    }).map(([name, value]) => `${name}=${value}\n`);
    await writeFile(join(folder, 'zoo.cfg'), lines.join(''));
    return server;
  }

  get url() {
    return `zookeeper://127.0.0.1:${this.port}`;
  }

  /** Sends one of ZooKeeper's four-letter commands, such as `mntr`. */
  ask(command: string) {
    const socket = connect(this.port, '127.0.0.1');
    socket.setTimeout(1000, () => socket.destroy()).write(command);
    return text(socket);
  }

  /** Starts it on the same port and folder as before. */
  async revive() {
    const main = ['org.apache.zookeeper.server.quorum.QuorumPeerMain', join(this.folder, 'zoo.cfg')];
    const child = (this.child = new Child(JAVA, [...JAVA_OPTIONS, '-cp', CLASS_PATH, ...main]));
    const settled = async () => !child.alive || /^Mode: /m.test(await this.ask('srvr'));
    const inTime = await until('ZooKeeper to serve', settled).catch(() => false);
    if (!inTime || !child.alive) throw new Error(`ZooKeeper did not start:\n${child.output}`);
  }

  async kill() {
    await this.child?.kill();
  }

  async stop() {
    await this.kill();
    await rm(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
