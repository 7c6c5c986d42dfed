import type { JSX } from 'preact';
import type { DashboardState } from '../dashboard.service.js';
import { addressOf, type Place, type Polled } from './api.js';
import { counted, explain, localAndUtc, timeOfDay } from './wording.js';

type Warning = [tone: 'bad' | 'warn', text: string, place?: Place];

/** What needs the operator. Until it is opened it has one height, so that a new warning moves nothing. */
export function Warnings({ last, error }: Polled<DashboardState>): JSX.Element {
  const warnings = last ? warningsOf(last) : [];
  const age = last ? ` The figures are from ${localAndUtc(last.now)}.` : '';
  if (error) warnings.unshift(['bad', explain(error) + age]);
  const [tone = '', first = last ? 'No warnings' : ''] = warnings[0] ?? [];
  return (
    <details id="warnings" class={tone}>
      <summary>
        <span role="alert">{warnings.length > 1 ? `${warnings.length} warnings. ${first}` : first}</span>
      </summary>
      {warnings.map(([tone, text, place]) => (
        <a key={text} class={`outcome ${tone}`} href={place && addressOf(place)}>
          {text}
        </a>
      ))}
    </details>
  );
}

function warningsOf(state: DashboardState): Warning[] {
  const { now, partial, damaged, failedAudits, stuckWebhooks, instances, findings } = state;
  const silent = instances.filter((instance) => instance.state === 'silent');
  const unfit = findings?.filter(({ status }) => status === 'refused') ?? [];
  const doubts = findings?.filter(({ status }) => !status).length;
  const warnings: (Warning | false)[] = [
    ...unfit.map(({ found, fix }): Warning => [
      'bad',
      `The store is refused, so nothing is sold. ${found} ${fix}`,
      {},
    ]),
    partial && ['bad', 'Some products cannot be read from the store.'],
    ...damaged.map((product): Warning => ['bad', `${product} is damaged, and is not selling.`, { product }]),
    ...failedAudits.map(({ productId: product, at, problems }): Warning => [
      'bad',
      `The audit of ${product} found ${counted(problems, 'problem')} on ${localAndUtc(at)}.`,
      { product },
    ]),
    ...silent.map(({ name, silentMs }): Warning => [
      'bad',
      `The instance ${name} has been silent since ${timeOfDay(now - silentMs)}.`,
      {},
    ]),
    ...stuckWebhooks.map((product): Warning => [
      'warn',
      `The webhooks of ${product} are stuck.`,
      { product, tab: 'Webhooks' },
    ]),
    !!doubts && ['warn', `The doctor has ${counted(doubts, 'finding')}.`, {}],
  ];
  return warnings.filter((warning) => warning !== false);
}
