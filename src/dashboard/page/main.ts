import { clearOutageMessages } from './actions.js';
import { refreshSearch, wireBuyerSearch } from './buyer-search.js';
import { showTraffic } from './chart.js';
import { changePage, guardClicks } from './click-guard.js';
import { find, setBadge, setText } from './dom.js';
import { showHealth } from './health.js';
import { live, onState, poll, refresh, storeNow } from './live-state.js';
import { showProducts, tickProducts, wireProducts } from './products.js';
import { isSignedIn, wireSignIn } from './session.js';
import { showTrouble } from './trouble.js';
import { duration, localAndUtc } from './wording.js';

const TICK_MS = 250;
const STALE_AFTER_MS = 3500;

/** Shows what changes with time alone. */
function tick(): void {
  const { state, cameAt } = live;
  const ageMs = state ? Date.now() - cameAt : 0;
  const stale = ageMs > STALE_AFTER_MS;
  document.body.classList.toggle('stale', stale);
  find('main').hidden = find('#freshness').hidden = !state;
  find('#sign-out').hidden = !isSignedIn();
  setText(find('#warning'), warning(stale));
  setText(find('#clock'), state ? localAndUtc(storeNow()) : '');
  setBadge(find('#freshness'), stale ? 'bad' : 'good', stale ? `Stale for ${duration(ageMs)}` : 'Live');
  showTrouble();
  if (state) tickProducts();
}

function warning(stale: boolean): string {
  const { state, failure } = live;
  if (!state) return failure;
  if (stale) return `These figures are stale: they are from ${localAndUtc(state.now)}. ${failure}`;
  return state.partial ? 'Some products cannot be read from the store. Those in grey are stale.' : '';
}

onState((state, recovered) => {
  document.body.classList.toggle('read-only', state.readOnly);
  tick();
  clearOutageMessages(recovered);
  showTraffic(state.traffic);
  showHealth(state);
  showProducts(state);
  void refreshSearch();
});
guardClicks();
wireSignIn(refresh);
wireProducts();
wireBuyerSearch();
setInterval(() => changePage(tick), TICK_MS);
void poll();
