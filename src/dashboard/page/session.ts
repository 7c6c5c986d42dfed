import { SeckillClient } from '../../client/index.js';
import { find, setText } from './dom.js';

/** The token lasts as long as the tab, and travels only in a header. */
const TOKEN = 'seckill-admin-token';
export const WRONG_TOKEN = 'That is not the admin token.';

/** It tries once, so that the operator sees a failure at once and decides what to do. */
export const client = new SeckillClient({
  url: location.origin,
  token: () => sessionStorage.getItem(TOKEN),
  maxTries: 1,
});

const form = find<HTMLFormElement>('#sign-in');
const token = find<HTMLInputElement>('#token');

export const isSignedIn = (): boolean => sessionStorage.getItem(TOKEN) !== null;

export function askForToken(reason: string): void {
  sessionStorage.removeItem(TOKEN);
  document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
  form.hidden = false;
  setText(find('.outcome', form), reason);
  token.focus();
}

export function wireSignIn(onSignIn: () => unknown): void {
  form.onsubmit = (event) => {
    event.preventDefault();
    const typed = token.value.trim();
    form.reset();
    // Anything else cannot go in a header.
    if (!/^[ -~]+$/.test(typed)) return askForToken(WRONG_TOKEN);
    sessionStorage.setItem(TOKEN, typed);
    form.hidden = true;
    onSignIn();
  };
  find('#sign-out').onclick = () => {
    sessionStorage.clear();
    location.reload();
  };
  if (!isSignedIn()) askForToken('');
}
