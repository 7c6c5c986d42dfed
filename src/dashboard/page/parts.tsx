// What several pages are made of.
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { PageInput } from '../../contract/inputs.js';
import type { CountersView, Page } from '../../contract/views.js';
import { addressOf, storeNow, usePoll, type Place, type Polled } from './api.js';
import { explain } from './wording.js';

export const PAGE_SIZE = 50;

export function Link({ children, ...place }: Place & { children: ComponentChildren }): JSX.Element {
  return <a href={addressOf(place)}>{children}</a>;
}

export function Badge({ state }: { state: string }): JSX.Element {
  return <span class={`badge ${state}`}>{state.replace('_', ' ')}</span>;
}

export function Bar({ sold, held, total }: CountersView): JSX.Element {
  return (
    <div class="bar" aria-hidden="true">
      <i class="sold" style={{ width: `${(100 * sold) / total || 0}%` }} />
      <i class="held" style={{ width: `${(100 * held) / total || 0}%` }} />
    </div>
  );
}

/** Text that follows the store's clock. */
export function Ticking({ text, ...rest }: { text: (now: number) => string; class: string }): JSX.Element {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick(Date.now()), 250);
    return () => clearInterval(timer);
  }, []);
  return <span {...rest}>{text(storeNow())}</span>;
}

type FactsProps = { of: Record<string, ComponentChildren>; class: string };

/** Labels with their values. One with no value is left out, and a label's first word is its class. */
export function Facts({ of, ...rest }: FactsProps): JSX.Element {
  const facts = Object.entries(of).filter(([, value]) => value);
  return (
    <dl {...rest}>
      {facts.map(([label, value]) => (
        <div key={label} class={label.split(' ')[0]!.toLowerCase()}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** What each column shows, by its title. */
export type Columns<Row> = Record<string, ((row: Row) => ComponentChildren) | false>;

interface TableProps<Row> {
  columns: Columns<Row>;
  /** A row keeps its buttons, and so the focus, when others come and go. */
  keyOf: (row: Row) => string;
}

export function Table<Row>({ rows, columns, keyOf }: TableProps<Row> & { rows: Row[] }): JSX.Element {
  const shown = Object.entries(columns).flatMap(([title, cell]) => (cell ? [{ title, cell }] : []));
  const cellsOf = (row: Row): JSX.Element[] =>
    shown.map(({ title, cell }) => <td data-title={title}>{cell(row)}</td>);
  if (rows.length === 0) return <p class="muted">There are none.</p>;
  return (
    <table>
      <thead>
        <tr>
          {shown.map(({ title }) => (
            <th>{title}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={keyOf(row)}>{cellsOf(row)}</tr>
        ))}
      </tbody>
    </table>
  );
}

/** Shows the latest answer, in grey while it cannot be read again. */
export function Loaded<Value>(
  props: Polled<Value> & { children: (value: Value) => JSX.Element },
): JSX.Element {
  const { value, error, children } = props;
  const gone = error?.status === 404;
  return (
    <div class={error ? 'stale' : ''}>
      {value && !gone ? children(value) : !error && <p class="muted">Loading…</p>}
      {error && <p class="outcome bad">{explain(error)}</p>}
    </div>
  );
}

export function Pager(props: { page: number; more: boolean; onTurn: (page: number) => void }): JSX.Element {
  const { page, more, onTurn } = props;
  return (
    <nav class="actions" aria-label="Pages" hidden={page === 0 && !more}>
      <button aria-disabled={page === 0} onClick={() => page > 0 && onTurn(page - 1)}>
        Previous
      </button>
      <button aria-disabled={!more} onClick={() => more && onTurn(page + 1)}>
        Next
      </button>
      <span class="muted">Page {page + 1}</span>
    </nav>
  );
}

interface PagedProps<Row, Status> extends TableProps<Row> {
  /** They are offered as a filter. */
  statuses?: readonly Status[];
  read: (page: PageInput & { status?: Status }) => Promise<Page<Row>>;
}

/** A table of one page of the API at a time, which it keeps current. */
export function Paged<Row, Status extends string>(props: PagedProps<Row, Status>): JSX.Element {
  const { statuses, read } = props;
  const [{ cursors, status }, setView] = useState<{ cursors: string[]; status?: Status }>({ cursors: [] });
  const polled = usePoll(() => read({ cursor: cursors.at(-1), limit: PAGE_SIZE, status }), [cursors, status]);
  const next = polled.value?.next;
  const turn = (page: number): void => setView({ cursors: [...cursors, next!].slice(0, page), status });
  const choose = (index: number): void => setView({ cursors: [], status: statuses![index - 1] });
  const table = ({ items }: Page<Row>): JSX.Element =>
    items.length === 0 && next ? <p>None so far. Press Next.</p> : <Table {...props} rows={items} />;
  return (
    <>
      {statuses && (
        <select aria-label="Status" onInput={(event) => choose(event.currentTarget.selectedIndex)}>
          {['Any status', ...statuses].map((name) => (
            <option>{name}</option>
          ))}
        </select>
      )}
      <Loaded {...polled}>{table}</Loaded>
      <Pager page={cursors.length} more={Boolean(next)} onTurn={turn} />
    </>
  );
}
