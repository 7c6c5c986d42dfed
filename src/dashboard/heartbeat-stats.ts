export const HISTORY_SECONDS = 120;
/** Every instance has reported on a second once it is this old. */
const SETTLED_MS = 1200;
const SILENT_AFTER_MS = 3500;
/** What an instance's own figures are taken over. */
const RECENT_MS = 5000;

/** How long an instance that went silent stays listed, and how many of them. */
const REMEMBER_SILENT_MS = 3_600_000;
const MAX_REMEMBERED = 10;

const CHARTED = ['orders', 'refusals', 'failures'] as const;

/** `refusals` are purchases answered 4xx, and `failures` those answered 5xx. */
export type Counts = Record<(typeof CHARTED)[number] | 'locks' | 'lockWaitMs', number>;

/** What one instance did in the `spanMs` since its previous beat. */
export interface Beat extends Counts {
  /** Of the process: several may share a name. */
  id: string;
  name: string;
  /** It is shutting down. */
  last: boolean;
  spanMs: number;
  longestLockWaitMs: number;
  waiting: number;
  /** The other instances that it knows to be silent. Their own beats expire, so the living pass this on. */
  silent?: LastHeard[];
  /** Passed on in the same way, so that every operator sees a failed audit until one passes. */
  audits?: AuditNote[];
}

export interface AuditNote {
  /** It stands for the product, whose name must not outlast its deletion. */
  incarnation: string;
  at: number;
  problems: number;
}

export interface LastHeard {
  name: string;
  at: number;
}

export interface StampedBeat extends Beat {
  /** On the store's clock. */
  at: number;
}

/** Counts for each second from `firstSecond`, over all instances. Null where none reported. */
export type Traffic = { firstSecond: number } & Record<(typeof CHARTED)[number], (number | null)[]>;

export interface InstanceView {
  name: string;
  state: 'alive' | 'silent' | 'stopped';
  silentMs: number;
  waiting: number;
  ordersPerSecond: number;
  /** Null if it took no lock. */
  meanLockWaitMs: number | null;
  longestLockWaitMs: number;
}

const NO_FIGURES = { waiting: 0, ordersPerSecond: 0, meanLockWaitMs: null, longestLockWaitMs: 0 };

/** Beats do not fall on whole seconds, so each is shared among the seconds that it covers. */
export function trafficOf(beats: StampedBeat[], now: number): Traffic {
  const firstSecond = Math.floor((now - SETTLED_MS) / 1000) - HISTORY_SECONDS;
  const blank = (): null[] => Array<null>(HISTORY_SECONDS).fill(null);
  const traffic: Traffic = { firstSecond, orders: blank(), refusals: blank(), failures: blank() };
  for (const beat of beats) {
    const end = beat.at - firstSecond * 1000;
    const start = end - beat.spanMs;
    for (let i = Math.max(0, Math.floor(start / 1000)); i < HISTORY_SECONDS && i * 1000 < end; i++) {
      const share = (Math.min(end, (i + 1) * 1000) - Math.max(start, i * 1000)) / beat.spanMs;
      for (const name of CHARTED) traffic[name][i] = (traffic[name][i] ?? 0) + beat[name] * share;
    }
  }
  return traffic;
}

/** `beats` are newest first. One that has gone is listed until it is forgotten, or another takes its name. */
export function instancesOf(beats: StampedBeat[], now: number): InstanceView[] {
  const byId = new Map<string, StampedBeat[]>();
  for (const beat of beats) {
    if (!byId.has(beat.id)) byId.set(beat.id, [beat]);
    else if (now - beat.at < RECENT_MS) byId.get(beat.id)!.push(beat);
  }
  const views = [...byId.values()].map((own) => instanceOf(own, now));
  for (const { name, at } of beats.flatMap(({ silent = [] }) => silent)) {
    if (now - at < REMEMBER_SILENT_MS && !views.some((view) => view.name === name))
      views.push({ name, state: 'silent', silentMs: now - at, ...NO_FIGURES });
  }
  return views
    .filter((view, i) => view.state === 'alive' || views.findIndex(({ name }) => name === view.name) === i)
    .sort((a, b) => a.name.localeCompare(b.name));
}

/** The instances that went silent most recently. */
export function silentOf(beats: StampedBeat[], now: number): LastHeard[] {
  return instancesOf(beats, now)
    .filter(({ state }) => state === 'silent')
    .sort((a, b) => a.silentMs - b.silentMs)
    .slice(0, MAX_REMEMBERED)
    .map(({ name, silentMs }) => ({ name, at: now - silentMs }));
}

/** Each product's latest audit. One that passed is needed only while a beat may still tell of a failure. */
export function latestAudits(notes: AuditNote[], now: number): AuditNote[] {
  const byProduct = new Map(notes.toSorted((a, b) => a.at - b.at).map((note) => [note.incarnation, note]));
  const latest = [...byProduct.values()].sort((a, b) => b.at - a.at);
  const passed = latest.filter(({ at, problems }) => problems === 0 && now - at < 2 * HISTORY_SECONDS * 1000);
  return [...latest.filter(({ problems }) => problems > 0).slice(0, MAX_REMEMBERED), ...passed.slice(0, 100)];
}

function instanceOf(recent: StampedBeat[], now: number): InstanceView {
  const { name, last, at, waiting } = recent[0]!;
  const sum = (field: keyof Counts | 'spanMs'): number => recent.reduce((all, beat) => all + beat[field], 0);
  return {
    name,
    state: last ? 'stopped' : now - at > SILENT_AFTER_MS ? 'silent' : 'alive',
    silentMs: now - at,
    waiting,
    ordersPerSecond: (sum('orders') * 1000) / sum('spanMs'),
    meanLockWaitMs: sum('locks') > 0 ? sum('lockWaitMs') / sum('locks') : null,
    longestLockWaitMs: Math.max(...recent.map((beat) => beat.longestLockWaitMs)),
  };
}
