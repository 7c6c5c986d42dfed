const $ = (id) => document.getElementById(id);
const productId = new URLSearchParams(location.search).get('product') ?? 'runner';

let session = await readSession();
const { SeckillClient } = await Promise.any(session.instances.map((url) => import(`${url}/client.js`)));
const sale = new SeckillClient({ url: session.instances, token }).watch(productId);

async function readSession() {
  return { ...(await (await fetch('session')).json()), at: Date.now() };
}

/** A token lasts 15 minutes, and a buyer may wait longer. */
async function token() {
  if (Date.now() - session.at > 600_000) session = await readSession();
  return session.token;
}

const ERRORS = {
  sold_out: 'That size has just sold out.',
  limit_reached: 'You have reached the limit for this drop.',
  price_changed: 'The price has changed. Look at it before you try again.',
  not_started: 'The drop has not opened yet.',
  ended: 'The drop has ended.',
  paused: 'The drop is paused for a moment.',
  outcome_unknown: 'We are checking whether that went through. You will not get two.',
  busy: 'The shop cannot be reached just now.',
};

/** A buyer enters only once. After that they can still buy what nobody waits for. */
const mayEnter = ({ product, entry }) => product.waiting !== undefined && !entry;

function money(amount, { currency, currencyDecimals }) {
  return (amount / 10 ** currencyDecimals).toLocaleString(undefined, { style: 'currency', currency });
}

function duration(ms) {
  const seconds = Math.ceil(ms / 1000);
  const parts = [Math.floor(seconds / 3600) || [], Math.floor(seconds / 60) % 60, seconds % 60].flat();
  return parts.map((part) => String(part).padStart(2, '0')).join(':');
}

/** For a moment after the draw, an entry that has won still says that it waits. */
function isUndecided({ variants }, { variantId, rank, position }) {
  return position === null && (!rank || rank <= variants.find(({ id }) => id === variantId)?.servedTo);
}

/** The headline, and a sentence under it. */
function news({ product, entry, order, startsInMs }) {
  const size = order?.items[0].variantId;
  if (order?.status === 'confirmed')
    return ['It is yours', `Size ${size} is paid for. Your order is ${order.id}.`];
  if (order?.status === 'held')
    return [order.fromEntry ? 'You won!' : 'It is reserved for you', `Pay in time to keep size ${size}.`];
  if (entry?.status === 'lost') return ['Not this time', 'The drop has ended before your turn came.'];
  if (entry?.status === 'waiting' && startsInMs > 0)
    return [
      'You are in the draw',
      `You entered for size ${entry.variantId}. Being quick makes no difference.`,
    ];
  if (entry?.status === 'waiting' && isUndecided(product, entry))
    return ['The draw is being made', 'One moment.'];
  if (entry?.status === 'waiting')
    return ['You are on the waiting list', `You get size ${entry.variantId} if one comes free for you.`];
  if (order?.status === 'expired') return ['The time to pay ran out', `Size ${size} is no longer yours.`];
  if (order) return [`Your order was ${order.status}`, `Size ${size} is no longer yours.`];
  return ['', ''];
}

function clock({ product, startsInMs, expiresInMs }) {
  if (expiresInMs !== null) return `${duration(expiresInMs)} left to pay`;
  if (product.state === 'scheduled') return `${product.draw ? 'Draw' : 'Opens'} in ${duration(startsInMs)}`;
  return { open: 'On sale now', sold_out: 'Sold out', paused: 'Paused', ended: 'Ended' }[product.state] ?? '';
}

/** Each size keeps its element, so that a poll takes away neither the choice nor the focus. */
function showSizes(snapshot) {
  for (const { id, remaining } of snapshot.product.variants) {
    let input = [...$('sizes').elements].find(({ value }) => value === id);
    if (!input) {
      const label = $('sizes').appendChild($('size').content.firstElementChild.cloneNode(true));
      input = Object.assign(label.querySelector('input'), { value: id });
      label.querySelector('b').textContent = id;
    }
    input.disabled = remaining === 0 && !mayEnter(snapshot);
    input.parentNode.querySelector('small').textContent = remaining > 0 ? `${remaining} left` : 'Gone';
  }
}

/** A screen reader would announce a text again each time that it is set. */
function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

function render(snapshot) {
  const { product, entry, order, pending, error } = snapshot;
  setText('error', error ? (ERRORS[error.code] ?? error.message) : '');
  document.querySelector('main').hidden = !product;
  if (!product) return;

  const chosen = product.variants.find(({ id }) => id === $('choice').size?.value);
  const isHeld = order?.status === 'held';
  const [headline, explanation] = news(snapshot);
  setText('name', product.metadata.name);
  setText('price', money(chosen?.price ?? product.price, product));
  setText('clock', clock(snapshot));
  setText('headline', headline);
  setText('explanation', explanation);
  $('news').className = headline && (order?.status ?? entry.status);
  showSizes(snapshot);

  const entering =
    product.state === 'scheduled'
      ? 'Enter the draw'
      : chosen?.remaining
        ? 'Buy now'
        : 'Join the waiting list';
  setText('submit', pending ? 'One moment…' : mayEnter(snapshot) ? entering : 'Buy now');
  $('submit').disabled =
    pending || (mayEnter(snapshot) ? product.state === 'ended' : product.state !== 'open');
  $('choice').hidden = (entry && entry.status !== 'won') || isHeld || order?.status === 'confirmed';
  $('checkout').hidden = !isHeld;
  setText('undo', isHeld ? 'Give it up' : 'Withdraw my entry');
  $('undo').hidden = !isHeld && entry?.status !== 'waiting';
  $('undo').disabled = pending;
  if (isHeld) setText('pay', `Pretend to pay ${money(order.amount, order)}`);
  else $('payment').hidden = true;
}

$('picture').src = `${encodeURIComponent(productId)}.svg`;
document.querySelector(`nav [href$="=${CSS.escape(productId)}"]`)?.setAttribute('aria-current', 'page');
sale.subscribe(render);

$('choice').onchange = () => render(sale.getSnapshot());
$('choice').onsubmit = (event) => {
  event.preventDefault();
  const choice = { variantId: $('choice').size.value };
  // An entry wins at once if a unit is free, so it serves as a purchase too.
  if (mayEnter(sale.getSnapshot())) sale.enter(choice);
  else sale.buy(choice);
};
$('undo').onclick = ({ detail: clicks }) => {
  // The second half of a double click on the button that was here before must not undo the first.
  if (clicks > 1) return;
  if (sale.getSnapshot().order?.status === 'held') sale.cancel();
  else sale.withdraw();
};
$('checkout').onclick = ({ detail: clicks }) => {
  if (clicks > 1) return;
  $('payment').hidden = false;
  $('back').focus();
};
$('back').onclick = () => ($('payment').hidden = true);
$('pay').onclick = async () => {
  const path = `pay/${encodeURIComponent(productId)}/${sale.getSnapshot().order.id}`;
  const paid = await fetch(path, { method: 'POST' }).catch(() => undefined);
  if (!paid?.ok) setText('payment-title', 'The stand-in payment failed. Try again.');
  sale.refresh();
};
