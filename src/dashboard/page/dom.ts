export function find<Found extends HTMLElement>(selector: string, within: ParentNode = document): Found {
  return within.querySelector<Found>(selector)!;
}

/** Strings become text nodes, so nothing that a user typed is ever read as markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

export function button(label: string, className: string, onclick: () => unknown): HTMLButtonElement {
  return Object.assign(element('button', className, label), { type: 'button', onclick });
}

export function badge(state: string): HTMLElement {
  return element('span', `badge ${state}`, state);
}

/** Leaves text that is unchanged alone, so that it stays selected and is not announced again. */
export function setText(node: HTMLElement, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

export function setBadge(badge: HTMLElement, tone: string, text: string): void {
  badge.className = `badge ${tone}`;
  setText(badge, text);
}

/** Replaces only the children that differ, so that the others keep their selection and focus. */
export function fill(list: HTMLElement, items: HTMLElement[]): void {
  while (list.children.length > items.length) list.lastElementChild!.remove();
  for (const [i, item] of items.entries()) {
    const old = list.children[i];
    if (!old) list.append(item);
    else if (old.textContent !== item.textContent) {
      const focused = old.contains(document.activeElement);
      old.replaceWith(item);
      // The focus goes to the item, since its first button may now do something else.
      if (focused) Object.assign(item, { tabIndex: -1 }).focus({ preventScroll: true });
    }
  }
}

/** Each opening makes a dialog of its own, so that a slow answer to an earlier one cannot close it. */
export function openDialog(title: string, content: HTMLElement): HTMLDialogElement {
  content.prepend(element('h2', '', title));
  const dialog = element('dialog', 'panel', content);
  dialog.ariaLabel = title;
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

const NOTICE_MS = 8000;
let noticeTimer: ReturnType<typeof setTimeout> | undefined;

/** Shows a passing message over the foot of the page, where it moves nothing. */
export function notify(text: string): void {
  setText(find('#notice'), text);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => setText(find('#notice'), ''), NOTICE_MS);
}
