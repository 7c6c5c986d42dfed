import type { DashboardState } from '../dashboard.controller.js';
import { ask, Refusal, session } from './api.js';
import { wireBuyerSearch } from './buyer-search.js';
import { showTraffic } from './chart.js';
import { wireDialogs } from './dialogs.js';
import { find, setBadge, setText, tell } from './dom.js';
import { showHealth } from './health.js';
import { showProducts, tickProducts } from './products.js';
import { figure, localAndUtc } from './wording.js';

const POLL_MS = 1000;
const TICK_MS = 200;
const REPLY_MS = 5000;
const STALE_AFTER_MS = 3500;
const WRONG_TOKEN = 'That is not the admin token.';

const signIn = find<HTMLFormElement>('#sign-in');
const token = find<HTMLInputElement>('#token');

/** What is on the page. `cameAt` is on the wall clock, since `performance.now()` stops while a laptop sleeps. */
let shown: { state: DashboardState; turn: number; cameAt: number } | undefined;
let lastAsked = 0;
let failure = '';

async function refresh(): Promise<void> {
  const turn = ++lastAsked;
  try {
    const state = await ask<DashboardState>('/dashboard/state', { timeoutMs: REPLY_MS });
    // An answer that was overtaken would undo, on the page, what the operator has just done.
    if (shown && turn < shown.turn) return;
    shown = { state, turn, cameAt: Date.now() };
    failure = '';
    find('main').hidden = false;
    showTraffic(state.traffic);
    showHealth(state);
    showProducts(state, refresh);
  } catch (error) {
    failure = (error as Error).message;
    if (error instanceof Refusal && (error.code === 'unauthorized' || error.code === 'forbidden')) {
      askForToken(WRONG_TOKEN);
    }
  }
  tick();
}

function tick(): void {
  const ageMs = shown ? Date.now() - shown.cameAt : 0;
  const stale = ageMs > STALE_AFTER_MS;
  document.body.classList.toggle('stale', stale);
  setText(find('#warning'), warning(stale));
  find('#freshness').hidden = !shown;
  find('#sign-out').hidden = !signIn.hidden;
  setText(find('#clock'), shown ? localAndUtc(shown.state.now + ageMs) : '');
  if (!shown) return;
  setBadge(
    find('#freshness'),
    stale ? 'bad' : 'good',
    stale ? `Stale for ${figure(ageMs / 1000)} s` : 'Live',
  );
  tickProducts(shown.state.now + ageMs);
}

function warning(stale: boolean): string {
  if (!shown) return failure;
  if (stale) return `These figures are stale: they are from ${localAndUtc(shown.state.now)}. ${failure}`;
  return shown.state.partial ? 'Some products cannot be read from Redis. Those in grey are stale.' : '';
}

function askForToken(reason: string): void {
  session.end();
  [shown, failure] = [undefined, ''];
  document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
  find('main').hidden = true;
  signIn.hidden = false;
  tell(signIn, 'bad', reason);
  token.focus();
}

async function poll(): Promise<void> {
  if (session.token() !== null) await refresh();
  setTimeout(() => void poll(), POLL_MS);
}

signIn.onsubmit = (event) => {
  event.preventDefault();
  const typed = token.value.trim();
  signIn.reset();
  // Anything else cannot go in a header.
  if (!/^[ -~]+$/.test(typed)) return askForToken(WRONG_TOKEN);
  session.begin(typed);
  signIn.hidden = true;
  void refresh();
};
find('#sign-out').onclick = () => {
  session.end();
  location.reload();
};
wireDialogs(refresh);
wireBuyerSearch();
if (session.token() === null) askForToken('');
setInterval(tick, TICK_MS);
void poll();
