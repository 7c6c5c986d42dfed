// Makes sure that a click does what it was aimed at, or nothing. The page changes by itself, and a second
// click of a pair lands on whatever the first one put there.
import { notify } from './dom.js';

/** The time in which a second click counts as part of a double click, and that a person needs to see a change. */
const REACTION_MS = 500;
const DOUBLE_TAP_PX = 24;
const MAX_REMEMBERED = 5000;

interface Place {
  button: HTMLButtonElement;
  label: string | null;
  box: DOMRect;
}

/** Where buttons were until the page moved, hid or renamed them. */
let vacated: (Place & { at: number })[] = [];
let aimedAt = 0;
let lastClick: MouseEvent | undefined;

/** Every change that the operator did not just ask for goes through this. */
export function changePage(change: () => void): void {
  const before = [...document.querySelectorAll<HTMLButtonElement>('main button, #trouble button')]
    .map(placeOf)
    .filter(({ box }) => box.bottom > 0 && box.top < innerHeight);
  change();
  const at = performance.now();
  const left = before.filter(({ button, label, box }) => {
    const now = placeOf(button);
    return now.label !== label || now.box.x !== box.x || now.box.y !== box.y;
  });
  vacated = [...vacated, ...left.map((place) => ({ ...place, at }))].slice(-MAX_REMEMBERED);
}

export function guardClicks(): void {
  for (const type of ['pointermove', 'wheel', 'keydown', 'touchstart'])
    addEventListener(type, () => (aimedAt = performance.now()), { capture: true, passive: true });
  // A key that is held down would press the button again, and then the one in the dialog that it opens.
  addEventListener(
    'keydown',
    (event) => event.repeat && event.key === 'Enter' && event.preventDefault(),
    true,
  );
  addEventListener('click', onClick, true);
}

function onClick(click: MouseEvent): void {
  // A key's press has no position, and goes to the button that has the focus.
  if (click.detail === 0) return;
  const second = isSecondOfPair(click);
  lastClick = click;
  const button = (click.target as Element).closest('button');
  if (!button || !(second || wasAimedElsewhere(click, button))) return;
  click.preventDefault();
  click.stopPropagation();
  vacated = [];
  if (!second) notify('The page changed under the pointer, so nothing was done. Press again.');
}

function isSecondOfPair({ detail, timeStamp, x, y }: MouseEvent): boolean {
  if (detail > 1) return true;
  if (!lastClick || timeStamp - lastClick.timeStamp > REACTION_MS) return false;
  return Math.hypot(x - lastClick.x, y - lastClick.y) < DOUBLE_TAP_PX;
}

function wasAimedElsewhere({ x, y }: MouseEvent, target: HTMLButtonElement): boolean {
  if (target.closest('dialog')) return false;
  const tooLateToSee = performance.now() - REACTION_MS;
  return vacated.some(({ button, label, box, at }) => {
    if (x < box.left || x > box.right || y < box.top || y > box.bottom) return false;
    // A mouse that rests on a button is still aimed at it, however long ago the button left.
    return button === target
      ? label !== target.textContent && at > tooLateToSee
      : at > Math.min(tooLateToSee, aimedAt);
  });
}

function placeOf(button: HTMLButtonElement): Place {
  return { button, label: button.textContent, box: button.getBoundingClientRect() };
}
