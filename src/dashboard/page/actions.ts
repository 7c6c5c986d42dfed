import type { SeckillError } from '../../client/index.js';
import { changePage } from './click-guard.js';
import { element, notify } from './dom.js';
import { refresh } from './live-state.js';
import { explain } from './wording.js';

/** How long a message about a failed connection stays while the connection works. */
const OUTAGE_MESSAGE_MS = 15_000;

/** Each button has its own line, so that one action's outcome does not erase another's. */
const lines = new WeakMap<HTMLElement, HTMLElement>();
/** The lines that report an outage, and when they were written. */
const outageLines = new Map<HTMLElement, number>();

export type Action = (progress: (text: string) => void) => Promise<string | void>;

/** Runs what a button does, and shows in `outcomes` what that returns or throws. No button waits for another. */
export async function act(control: HTMLElement, outcomes: HTMLElement, action: Action): Promise<void> {
  // Disabling the button would take the keyboard's focus from it.
  if (control.ariaBusy === 'true') return notify('That is still under way, so it was not sent again.');
  const tell = (tone: string, text: string): HTMLElement => {
    const line = element('p', `outcome ${tone}`, text);
    changePage(() => {
      lines.get(control)?.remove();
      if (text) outcomes.append(line);
    });
    lines.set(control, line);
    return line;
  };

  control.ariaBusy = 'true';
  tell('', '');
  try {
    tell('', (await action((text) => tell('', text))) ?? '');
  } catch (error) {
    const text =
      (error as SeckillError).code === 'busy' ? `That was not done. ${explain(error)}` : explain(error);
    const line = tell('bad', text);
    // Its card may have been filtered out meanwhile.
    if (line.getClientRects().length === 0) notify(text);
    // A form keeps its message, since it tells the operator whether to send the form again.
    if ((error as SeckillError).status === 503 && !outcomes.closest('dialog'))
      outageLines.set(line, Date.now());
  }
  control.ariaBusy = 'false';
  await refresh();
}

export function clearOutageMessages(recovered: boolean): void {
  for (const [line, writtenAt] of outageLines) {
    if (!recovered && Date.now() - writtenAt < OUTAGE_MESSAGE_MS) continue;
    line.remove();
    outageLines.delete(line);
  }
}

/**
 * Sends a change that must not happen twice. Its idempotency key is kept until the outcome is known, so the same
 * change is a repeat even from a new dialog or after a reload.
 */
export async function once<Result>(change: object, send: (key: string) => Promise<Result>): Promise<Result> {
  const name = `seckill-unanswered ${JSON.stringify(change)}`;
  // crypto.randomUUID is missing on a page that came over plain HTTP.
  const key = sessionStorage.getItem(name) ?? crypto.getRandomValues(new Uint32Array(4)).join('-');
  sessionStorage.setItem(name, key);
  const result = await send(key);
  // After a refusal the key stays too. It is unused then, or it belongs to an earlier try.
  sessionStorage.removeItem(name);
  return result;
}
