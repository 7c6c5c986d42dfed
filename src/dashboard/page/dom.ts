export function find<Found extends HTMLElement>(selector: string, within: ParentNode = document): Found {
  return within.querySelector<Found>(selector)!;
}

/** Strings become text nodes, so nothing that a user typed is ever read as markup. */
export function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

/** Leaves text that is unchanged alone, so that it stays selected and is not announced again. */
export function setText(node: HTMLElement, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

export function setBadge(badge: HTMLElement, tone: string, text: string): void {
  badge.className = `badge ${tone}`;
  setText(badge, text);
}

export function tell(place: HTMLElement, tone: '' | 'good' | 'bad', text: string): void {
  const outcome = find('.outcome', place);
  outcome.className = `outcome ${tone}`;
  setText(outcome, text);
}

/** Runs one action of `place` at a time, and shows there what it returns or throws. */
export async function act(place: HTMLElement, action: () => Promise<string | void>): Promise<void> {
  // Disabling the button would take the keyboard's focus from it.
  if (place.ariaBusy === 'true') return;
  place.ariaBusy = 'true';
  tell(place, '', '');
  try {
    tell(place, '', (await action()) ?? '');
  } catch (error) {
    tell(place, 'bad', (error as Error).message);
  }
  place.ariaBusy = 'false';
}

export function onSubmit(form: HTMLFormElement, action: () => Promise<string | void>): void {
  form.addEventListener('submit', (event) => {
    event.preventDefault();
    void act(form, action);
  });
}
