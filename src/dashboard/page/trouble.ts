// Lists whatever needs the operator at the top of the page.
import type { DashboardState } from '../dashboard.service.js';
import { button, element, fill, find } from './dom.js';
import { live } from './live-state.js';
import { counted, figure, timeOfDay } from './wording.js';

const MAX_NAMED = 3;

/** What this page has met itself, such as a failed audit, by subject. */
const reported = new Map<string, string>();
/** A line that was dismissed comes back if it changes, or if it ends and then happens again. */
const dismissed = new Set<string>();

/** With no text, the trouble with this subject is over. */
export function reportTrouble(subject: string, text?: string): void {
  dismissed.delete(text ?? '');
  if (text === undefined) reported.delete(subject);
  else reported.set(subject, text);
}

export function showTrouble(): void {
  const lines = live.state
    ? [...linesOf(live.state), ...[...reported.values()].map((text) => ({ tone: 'bad', text }))]
    : [];
  for (const text of dismissed) if (!lines.some((line) => line.text === text)) dismissed.delete(text);
  const items = lines
    .filter(({ text }) => !dismissed.has(text))
    .map(({ tone, text }) =>
      element(
        'li',
        tone,
        element('span', '', text),
        button('Dismiss', '', () => dismissed.add(text)),
      ),
    );
  fill(find('#trouble ul'), items);
}

function linesOf(state: DashboardState): { tone: string; text: string }[] {
  const { now, damaged, stuckWebhooks, instances, findings } = state;
  const silent = instances
    .filter((instance) => instance.state === 'silent')
    .map(({ name, silentMs }) => `${name} since ${timeOfDay(now - silentMs)}`);
  const line = (tone: string, text: string, names: string[]): { tone: string; text: string }[] => {
    const rest = names.length > MAX_NAMED ? ` and ${figure(names.length - MAX_NAMED)} more` : '';
    return names.length === 0
      ? []
      : [{ tone, text: `${text}: ${names.toSorted().slice(0, MAX_NAMED).join(', ')}${rest}.` }];
  };
  return [
    ...line('bad', 'Damaged, and not selling', damaged),
    ...line('bad', silent.length === 1 ? 'An instance is silent' : 'Instances are silent', silent),
    ...line('warn', 'Webhooks are stuck', stuckWebhooks),
    ...line(
      'warn',
      `The doctor has ${counted(findings?.length ?? 0, 'finding')}`,
      (findings ?? []).map(({ check }) => check),
    ),
  ];
}
