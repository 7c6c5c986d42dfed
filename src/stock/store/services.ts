// What a store offers beside stock and orders, so that a deployment needs no second server.
import type { Instant } from '../rules/model.js';

export const RATE_WINDOW_MS = 60_000;

/** Counts for the rate limit, shared by all instances. A key's window begins with its first count. */
export interface RateCounter {
  add(key: string, delta: number): Promise<{ count: number; resetsInMs: number }>;
}

export interface Diagnosis {
  /** The subject, such as `persistence`. It is a metric's label. */
  check: string;
  /** `refused`: the server is sent no change. `accepted`: a setting accepts the risk. With neither, it is a warning. */
  status?: 'refused' | 'accepted';
  /** These three are whole sentences, which read as one message. */
  found: string;
  risk: string;
  fix: string;
}

export interface ServerFinding extends Diagnosis {
  server: string;
}

export interface Examination {
  /** The server's address. */
  server: string;
  /** What was seen, by subject. `unknown` is what the server would not say. */
  seen: Record<string, string>;
  findings: Diagnosis[];
}

export interface ReplicaStatus {
  address: string;
  online: boolean;
  lagBytes: number;
  /** The time since its last acknowledgement. */
  lagSeconds: number;
}

/** What the doctor, the metrics and the dashboard ask of the store's servers. */
export interface StoreMonitor {
  /** Examines every server that holds stock, and changes no data. It rejects, with the cause, if it cannot connect. */
  examine(): Promise<Examination[]>;
  /** What an open store found in its last examination, which it repeats every second. Null before the first. */
  findings(): ServerFinding[] | null;
  /** A random id that is made once and kept in the store, so that it tells this store from any other. */
  storeId(): Promise<string>;
  /** A master that does not answer within `timeoutMs` is left out. */
  replicas(timeoutMs: number): Promise<{ master: string; replicas: ReplicaStatus[] }[]>;
  /** Stamps the text with the store's clock, and drops the heartbeats that are older than `keepMs`. */
  addHeartbeat(text: string, keepMs: number): Promise<void>;
  /** Newest first. */
  readHeartbeats(limit: number): Promise<{ now: Instant; beats: { at: Instant; text: string }[] }>;
}
