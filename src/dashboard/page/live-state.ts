// Polls the deployment's state, and knows how old the last answer is.
import type { SeckillError } from '../../client/index.js';
import type { DashboardState } from '../dashboard.service.js';
import { changePage } from './click-guard.js';
import { find } from './dom.js';
import { askForToken, client, isSignedIn, WRONG_TOKEN } from './session.js';
import { explain } from './wording.js';

const POLL_MS = 1000;
const REPLY_MS = 5000;

export const live = {
  state: undefined as DashboardState | undefined,
  /** On the wall clock, since `performance.now()` stops while a laptop sleeps. */
  cameAt: 0,
  /** Why the latest poll failed, if it did. */
  failure: '',
};

type Listener = (state: DashboardState, recovered: boolean) => void;

const listeners: Listener[] = [];
let lastAsked = 0;
let lastShown = 0;

export function onState(listener: Listener): void {
  listeners.push(listener);
}

/** The store's clock, which is the one that opens and ends a sale. */
export function storeNow(): number {
  return live.state!.now + Date.now() - live.cameAt;
}

export const filterText = (): string => find<HTMLInputElement>('#filter').value.trim();

export async function refresh(): Promise<void> {
  if (!isSignedIn()) return;
  const asked = ++lastAsked;
  const filter = filterText();
  let state: DashboardState;
  try {
    state = await client.dashboardState<DashboardState>({ filter }, { timeoutMs: REPLY_MS });
  } catch (error) {
    if (asked < lastShown) return;
    live.failure = explain(error);
    if (![401, 403].includes((error as SeckillError).status)) return;
    Object.assign(live, { state: undefined, failure: '' });
    return askForToken(WRONG_TOKEN);
  }
  // An answer that was overtaken would undo, on the page, what the operator has just done or typed.
  if (asked < lastShown || filter !== filterText()) return;
  lastShown = asked;
  const recovered = live.failure !== '';
  Object.assign(live, { state, cameAt: Date.now(), failure: '' });
  changePage(() => listeners.forEach((listener) => listener(state, recovered)));
}

export async function poll(): Promise<void> {
  await refresh().finally(() => setTimeout(() => void poll(), POLL_MS));
}
