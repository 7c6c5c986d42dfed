import type { DashboardState } from '../dashboard.service.js';
import type { InstanceView } from '../heartbeat-stats.js';
import { element, fill, find, setText } from './dom.js';
import { duration, figure } from './wording.js';

export function showHealth({ traffic, backlog, instances, findings }: DashboardState): void {
  for (const name of ['orders', 'refusals', 'failures'] as const) {
    const rate = traffic[name].at(-1) ?? null;
    showFigure(name, rate, '–');
  }
  showFigure('backlog', backlog, 'Off');
  fill(find('#instances'), instances.map(instanceRow));
  fill(find('#findings'), findingItems(findings));
}

function showFigure(id: string, value: number | null, absent: string): void {
  setText(find(`#${id}`), value === null ? absent : figure(value));
  find(`#${id}`).classList.toggle('zero', !value);
}

function instanceRow(instance: InstanceView): HTMLElement {
  const { name, state, silentMs, ordersPerSecond, waiting, meanLockWaitMs, longestLockWaitMs } = instance;
  const badge = element(
    'span',
    `badge ${state}`,
    state === 'silent' ? `silent ${duration(silentMs)}` : state,
  );
  const mean = meanLockWaitMs === null ? '–' : figure(meanLockWaitMs);
  const lockWait =
    mean === '–' && longestLockWaitMs === 0 ? '–' : `${mean} / ${figure(longestLockWaitMs)} ms`;
  const cells = state === 'alive' ? [figure(ordersPerSecond), figure(waiting), lockWait] : ['–', '–', '–'];
  return element(
    'tr',
    '',
    element('td', '', name, ' ', badge),
    ...cells.map((text) => element('td', '', text)),
  );
}

function findingItems(findings: DashboardState['findings']): HTMLElement[] {
  if (findings === null) return [element('li', 'muted', 'Not examined yet.')];
  if (findings.length === 0)
    return [element('li', 'good', element('strong', '', 'The doctor has no findings.'))];
  return findings.map(({ server, found, risk, fix }) =>
    element(
      'li',
      'warn',
      element('strong', '', `${server}: ${found}`),
      element('span', 'muted', `At risk: ${risk}`),
      element('span', '', `Fix: ${fix}`),
    ),
  );
}
