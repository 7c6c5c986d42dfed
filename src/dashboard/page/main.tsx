import { render, type JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { SeckillError } from '../../client/index.js';
import { addressOf, readState, refresh, session, signIn, signOut, usePoll, type Place } from './api.js';
import { HomePage } from './home-page.js';
import { OrderPage, SearchPage } from './order-pages.js';
import { Badge, Link, Ticking } from './parts.js';
import { ProductPage } from './product-page.js';
import { Warnings } from './warnings.js';
import { explain, joined, localAndUtc } from './wording.js';

const LOGO = <img src="/dashboard/icon.svg" alt="" width="22" height="22" />;

/** Handles a form that has one field, named `text`. */
const withText = (use: (text: string) => void) => (event: SubmitEvent) => {
  event.preventDefault();
  use((new FormData(event.target as HTMLFormElement).get('text') as string).trim());
};

function SignIn(): JSX.Element {
  const [fault, setFault] = useState('');
  const refused = (error: SeckillError): void =>
    setFault(error.status < 500 ? 'That is not a token of this shop.' : explain(error));
  return (
    <form id="sign-in" class="panel" onSubmit={withText((token) => void signIn(token).catch(refused))}>
      <h1>{LOGO}seckill</h1>
      {/* A password manager files the token under this name. */}
      <input autocomplete="username" value="admin" hidden />
      <label>
        Token
        <input name="text" type="password" autocomplete="current-password" required autofocus />
      </label>
      <p class="muted">Yours from STAFF_TOKENS, or READ_TOKEN, or ADMIN_TOKEN, which the demo prints.</p>
      <p class="outcome bad" role="alert">
        {fault}
      </p>
      <button class="primary">Sign in</button>
    </form>
  );
}

function Dashboard(): JSX.Element {
  const [hash, setHash] = useState(location.hash);
  const [filter, setFilter] = useState('');
  useEffect(() => addEventListener('hashchange', () => setHash(location.hash)), []);
  const { product, tab, order, search }: Place = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  useEffect(() => {
    document.title = joined(' · ', [order, product, search, 'seckill']);
    scrollTo(0, 0);
  }, [product, order, search]);
  const query = product ? { productId: product } : { filter: search ? '' : filter.trim() };
  const state = usePoll(() => readState(query), query);
  const find = (text: string): void => {
    location.hash = addressOf({ search: text });
    if (text === search) refresh();
  };
  const hint = 'Buyer, reference or order id';

  let page = <HomePage state={state} filter={filter} onFilter={setFilter} />;
  if (search) page = <SearchPage text={search} />;
  if (product) page = <ProductPage id={product} tab={tab} state={state} />;
  if (product && order) page = <OrderPage productId={product} id={order} />;
  return (
    <>
      <header>
        <h1>
          <Link>{LOGO}seckill</Link>
        </h1>
        <Badge state={state.error ? 'stale' : state.last ? 'live' : 'loading'} />
        <form role="search" class="actions" onSubmit={withText(find)}>
          <input
            name="text"
            aria-label={hint}
            placeholder={hint}
            defaultValue={search}
            autocapitalize="off"
          />
          <button>Find</button>
        </form>
        <Ticking class="clock muted" text={localAndUtc} />
        <span class="staff muted">{joined(' · ', [session!.name, session!.role])}</span>
        <a href="/docs">API</a>
        <button onClick={signOut}>Sign out</button>
      </header>
      <Warnings {...state} />
      <main key={JSON.stringify([product, order, search])}>{page}</main>
    </>
  );
}

render(session ? <Dashboard /> : <SignIn />, document.body.appendChild(document.createElement('div')));
