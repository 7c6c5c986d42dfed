import { Instance } from '../support/instance.js';
import type { RedisServer } from '../support/redis-server.js';
import type { Crowd } from './crowd.js';
import type { Dice } from './dice.js';

/** What a fault acts on. */
export interface Scene {
  stage: Stage;
  crowd: Crowd;
  dice: Dice;
}

/** It does its harm, throws unless it sees that the harm was done, and mends what an operator would. */
export type Fault = (scene: Scene) => Promise<unknown>;
export type Faults = Record<string, Fault>;

/** The servers under the instances. */
export interface Servers {
  /** The environment of each of the two instances. */
  env: (instance: number) => Record<string, string>;
  /** The Redis that has this key now. */
  masterOf: (key: string) => RedisServer | Promise<RedisServer>;
  /** Text that names the present grant of this lock and no other, or null if it is free. */
  grantOf: (key: string) => Promise<string | null>;
  faults: Faults;
}

export interface StageOptions {
  /** Another build's main.js. */
  service?: string;
  minReplicas?: number;
}

interface Stoppable {
  stop: () => unknown;
}

/** Has a started server stopped when the run ends, however it ends. */
export type Own = <T extends Stoppable>(starting: Promise<T>) => Promise<T>;
export type Topology = (own: Own) => Promise<Servers>;

export interface Stage extends Servers {
  instances: [Instance, Instance];
  ports: number[];
  own: Own;
}

/** Starts a topology and two instances with default settings, and stops them after `play`. */
export async function onStage<T>(
  topology: Topology,
  options: StageOptions,
  play: (stage: Stage) => Promise<T>,
) {
  const started: Stoppable[] = [];
  const own: Own = async (starting) => {
    const server = await starting;
    started.push(server);
    return server;
  };
  try {
    const servers = await topology(own);
    const spawn = (index: number) => {
      const env = servers.env(index);
      if (options.minReplicas !== undefined) env.REDIS_MIN_REPLICAS = `${options.minReplicas}`;
      return own(Instance.spawn(env, options.service));
    };
    const instances: Stage['instances'] = [await spawn(0), await spawn(1)];
    await Promise.all(instances.map((instance) => instance.ready()));
    return await play({ ...servers, instances, ports: instances.map(({ port }) => port), own });
  } finally {
    for (const server of started.reverse()) await server.stop();
  }
}
