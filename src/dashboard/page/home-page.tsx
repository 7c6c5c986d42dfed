import type { JSX } from 'preact';
import { useMemo } from 'preact/hooks';
import type { DashboardState } from '../dashboard.service.js';
import type { InstanceView } from '../heartbeat-stats.js';
import { addressOf, type Polled } from './api.js';
import { Chart } from './chart.js';
import { Action } from './dialog.js';
import { Badge, Facts, Table } from './parts.js';
import { ledgerForm } from './product-forms.js';
import { ProductFigures } from './product-page.js';
import { createForm } from './terms-forms.js';
import { figure } from './wording.js';

interface HomeProps {
  state: Polled<DashboardState>;
  filter: string;
  onFilter: (text: string) => void;
}

export function HomePage({ state: { value, last, error }, filter, onFilter }: HomeProps): JSX.Element | null {
  // A product keeps its place until the list is opened or filtered again, so that nothing moves under the pointer.
  const placed = useMemo(() => new Map<string, DashboardState['products'][0]>(), [filter]);
  for (const product of value?.products ?? []) placed.set(product.id, product);
  if (!last) return null;
  const { traffic, backlog, instances, findings } = last;
  const rate = (rates: (number | null)[]): string => (rates.at(-1) == null ? '–' : figure(rates.at(-1)!));
  const figures = {
    'Orders / s': rate(traffic.orders),
    'Refusals / s': rate(traffic.refusals),
    'Busy or failed / s': rate(traffic.failures),
    'Webhook backlog': backlog === null ? 'Off' : figure(backlog),
  };
  return (
    <div class={`columns ${error ? 'stale' : ''}`}>
      <section class="panel" aria-label="The whole deployment">
        <Facts class="figures" of={figures} />
        <Chart traffic={traffic} />
      </section>
      <aside>
        <section class="panel" aria-label="Instances">
          <h2>Instances</h2>
          <Table rows={instances} columns={INSTANCE_COLUMNS} keyOf={({ name }) => name} />
        </section>
        <section class="panel" aria-label="Store">
          <h2>Store</h2>
          {findings === null && <p class="muted">Not examined yet.</p>}
          {findings?.length === 0 && <p class="outcome good">The doctor has no findings.</p>}
          {findings?.map(({ server, found, risk, fix, status = 'warn' }) => (
            <Facts class={`facts ${status}`} of={{ [server]: found, 'At risk': risk, Fix: fix }} />
          ))}
        </section>
      </aside>
      <section aria-label="Products">
        <div class="actions">
          <h2>Products</h2>
          <input
            type="search"
            aria-label="Filter products"
            placeholder="Filter"
            maxLength={128}
            autocapitalize="off"
            value={filter}
            onInput={(event) => onFilter(event.currentTarget.value)}
          />
          <Action label="Ledger" role="read" form={ledgerForm} />
          <Action label="New product" class="primary" form={createForm} />
        </div>
        {[...placed.values()].map((product) => (
          <a key={product.id} class="panel" href={addressOf({ product: product.id })}>
            <ProductFigures product={product} unlisted={!value?.products.includes(product)} />
          </a>
        ))}
        <p class="muted">
          {value?.more && 'Not every product is shown. To find any other, type its id or the start of it.'}
          {value && placed.size === 0 && (filter ? ' No product matches.' : 'There are no products yet.')}
        </p>
      </section>
    </div>
  );
}

const ifAlive = (show: (instance: InstanceView) => string) => (instance: InstanceView) =>
  instance.state === 'alive' ? show(instance) : '–';

const INSTANCE_COLUMNS = {
  Name: ({ name, state }: InstanceView) => [name, ' ', <Badge state={state} />],
  'Orders / s': ifAlive(({ ordersPerSecond }) => figure(ordersPerSecond)),
  Queue: ifAlive(({ waiting }) => figure(waiting)),
  'Lock wait': ifAlive(
    ({ meanLockWaitMs, longestLockWaitMs }) =>
      `${figure(meanLockWaitMs ?? 0)} ms, max ${figure(longestLockWaitMs)}`,
  ),
};
