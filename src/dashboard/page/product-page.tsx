import type { JSX } from 'preact';
import type { ProductView } from '../../contract/views.js';
import type { DashboardState } from '../dashboard.service.js';
import { addressOf, client, usePoll, type Polled } from './api.js';
import { Action } from './dialog.js';
import { Badge, Bar, Facts, Link, Loaded, Ticking } from './parts.js';
import * as forms from './product-forms.js';
import { Blocked, Entries, Groups, Orders, Variants, Webhooks } from './product-tabs.js';
import { describeTerms, editForm } from './terms-forms.js';
import { countdown, counted, figure, joined } from './wording.js';

interface ProductProps {
  id: string;
  tab: string | undefined;
  state: Polled<DashboardState>;
}

export function ProductPage({ id, tab, state }: ProductProps): JSX.Element {
  const polled = usePoll(() => client.getProduct(id), id);
  const summary = state.value?.products[0];
  const remove = <Action label="Delete" off={!summary} form={() => forms.deleteForm(summary!)} />;
  const audit = <Action label="Audit" role="read" form={() => forms.auditForm(id)} />;
  if (summary?.state === 'damaged') {
    return (
      <section class="panel">
        <ProductFigures product={summary} />
        <p>
          The store has lost some of its data, so it sells nothing. Audit it, then restore a backup or delete
          it.
        </p>
        <div class="actions">{[audit, remove]}</div>
      </section>
    );
  }

  const page = (product: ProductView): JSX.Element => {
    const { variants, groups, paused, startsAt, serverTime } = product;
    const ended = product.state === 'ended';
    const started = !startsAt || startsAt <= serverTime;
    const tabs = Object.entries({
      Variants: variants && <Variants product={product} />,
      Groups: !!groups?.length && <Groups product={product} />,
      Orders: <Orders product={product} />,
      Entries: product.waiting !== undefined && <Entries product={product} />,
      Blocked: <Blocked product={product} />,
      Webhooks: state.last?.backlog !== null && <Webhooks backlog={state.value?.productBacklog} />,
    }).filter(([, content]) => content);
    const [shown, content] = tabs.find(([name]) => name === tab) ?? tabs[0]!;
    return (
      <div class="columns">
        <section class="panel" aria-label="Product">
          <ProductFigures product={product} />
          <div class="actions buttons">
            <Action label={paused ? 'Resume' : 'Pause'} form={() => forms.pauseForm(product)} />
            <Action
              label="Restock"
              off={variants && !product.capped}
              form={() => forms.restockForm(product)}
            />
            <Action label="Edit" form={() => editForm(product)} />
            <Action label="Open now" off={started || ended} form={() => forms.openForm(product)} />
            <Action label="End" off={ended} form={() => forms.endForm(product)} />
            {audit}
            <Action label="CSV" role="read" form={() => forms.ordersCsvForm(id)} />
            {remove}
          </div>
        </section>
        <aside class="panel" aria-label="Terms">
          <h2>Terms</h2>
          <Facts class="facts" of={{ ...describeTerms(product, product.currency), ...traitsOf(product) }} />
          <Link>All products</Link>
        </aside>
        <section class="panel" aria-label={shown}>
          <nav class="actions tabs">
            {tabs.map(([tab]) => (
              <a key={tab} href={addressOf({ product: id, tab })} aria-current={tab === shown}>
                {tab}
              </a>
            ))}
          </nav>
          {content}
        </section>
      </div>
    );
  };
  return <Loaded {...polled}>{page}</Loaded>;
}

function traitsOf(product: ProductView): Record<string, string | false> {
  const { draw, waiting, listClosed, capped, rehearsal } = product;
  const list = listClosed ? 'Closed: those who still waited have lost' : 'Open';
  return {
    Stock: !!capped && 'The variants share the total',
    'Waiting list': waiting !== undefined && list,
    Draw: !!draw && `Hash: ${draw.seedHash}\nSeed: ${draw.seed ?? 'secret until the draw'}`,
    Rehearsal: !!rehearsal && 'It sends no webhooks, and is not in the ledger',
  };
}

type FiguresProps = { product: ProductView; unlisted?: boolean };

/** `unlisted` is for a product that was deleted, or that the list no longer reads. */
export function ProductFigures({ product, unlisted }: FiguresProps): JSX.Element {
  const { id, state, variantCount, waiting, shortfall, startsAt, endsAt, draw } = product;
  const nextTime = (now: number): string => {
    const [toStart, toEnd] = [Date.parse(startsAt ?? '') - now, Date.parse(endsAt ?? '') - now];
    if (state === 'ended') return '';
    if (toStart > 0) return `${draw?.seed === null ? 'Draw' : 'Starts'} in ${countdown(toStart)}`;
    return toEnd > 0 ? `Ends in ${countdown(toEnd)}` : '';
  };
  const counts = {
    Sold: figure(product.sold),
    Held: figure(product.held),
    Available: figure(product.remaining ?? product.available),
    Waiting: waiting !== undefined && (product.listClosed ? 'closed' : figure(waiting)),
    Shortfall: shortfall && figure(shortfall),
    Total: figure(product.total),
  };
  return (
    // A damaged product's counts cannot be trusted.
    <div class={joined(' ', ['summary', unlisted && 'stale', state === 'damaged' && 'broken'])}>
      <div class="actions">
        <h3>{id}</h3>
        <Badge state={unlisted ? 'not_listed' : state} />
        <span class="muted">{variantCount !== undefined && counted(variantCount, 'variant')}</span>
        <Ticking class="countdown" text={nextTime} />
      </div>
      <Bar {...product} />
      <Facts class="counts" of={counts} />
    </div>
  );
}
