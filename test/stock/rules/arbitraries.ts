// Random sales for the property tests. Few buyers, keys and units make commands meet often.
import fc from 'fast-check';
import type { Command, Create } from '../../../src/stock/rules/commands.js';

const TICK_MS = 500;
const oneOf = fc.constantFrom;
const tick = (max: number) => fc.integer({ min: 0, max }).map((n) => n * TICK_MS);
const orNull = <T>(value: fc.Arbitrary<T>) => fc.option(value, { freq: 2 });
const rarely = <T>(value: fc.Arbitrary<T>) => fc.oneof({ weight: 4, arbitrary: oneOf(undefined) }, value);

const kind = (weight: number, type: Command['type'], fields: Record<string, fc.Arbitrary<unknown>> = {}) => ({
  weight,
  arbitrary: fc.record(fields).map((values) => ({ type, ...values }) as Command),
});

const terms = {
  perBuyerLimit: orNull(oneOf(2, 4)),
  holdSeconds: oneOf(null, 1, 2),
  startsAt: orNull(tick(2)),
  endsAt: orNull(tick(30)),
};
const requires = fc.record({ claim: oneOf('tier'), value: oneOf('gold'), until: orNull(tick(6)) });
const applicant = {
  byShop: oneOf(false, false, true),
  claims: oneOf(undefined, { tier: 'gold' }, { tier: ['new', 'gold'] }, { tier: 'golden' }),
};
const key = oneOf(undefined, 'k1', 'k2', 'k3');
const orderId = fc.integer({ min: 1, max: 5 }).map((n) => `#${n}`);
const quantity = oneOf(1, 1, 2, 3);
const variantId = oneOf('S', 'S', 'S', 'M', 'M', 'M', 'L');
const basket = fc.uniqueArray(fc.record({ variantId, quantity }), {
  minLength: 1,
  maxLength: 2,
  selector: (line) => line.variantId,
});

export interface Features {
  variants?: boolean;
  list?: boolean;
}

function creation({ variants, list }: Features) {
  const variant = (id: string) => fc.record({ id: oneOf(id), stock: fc.nat(5), price: orNull(oneOf(700)) });
  const definition = fc.record({
    stock: fc.nat(list ? 5 : 10),
    ...terms,
    requires: rarely(requires),
    ...(variants && { variants: fc.tuple(variant('S'), variant('M')), capped: fc.boolean() }),
    ...(list && { startsAt: tick(4), draw: oneOf(true, true, undefined) }),
    price: oneOf(990),
    currency: oneOf('EUR'),
  });
  return fc.tuple(definition, oneOf('seed1', 'seed2', 'seed3')).map(([made, seed]): Create => {
    const stock =
      made.variants && !made.capped ? made.variants[0].stock + made.variants[1].stock : made.stock;
    const waitingList = list && !made.draw ? true : undefined;
    return { type: 'create', definition: { ...made, stock, waitingList }, seed };
  });
}

function commands(features: Features) {
  const { variants, list } = features;
  const buyerId = list ? oneOf('ann', 'bo', 'cy', 'di', 'ed', 'flo', 'gus') : oneOf('ann', 'bo', 'cy');
  const mostly = <T>(value: fc.Arbitrary<T>, other: T) =>
    fc.oneof(
      { weight: variants ? 30 : 1, arbitrary: value },
      { weight: variants ? 1 : 8, arbitrary: oneOf(other) },
    );
  const settings = {
    ...terms,
    paused: oneOf(false, false, true),
    price: oneOf(990, 1200),
    requires: orNull(requires),
  };
  return fc.oneof(
    { weight: 2, arbitrary: creation(features) },
    kind(list ? 10 : 20, 'buy', {
      buyerId: fc.option(buyerId),
      quantity,
      items: mostly(basket, undefined),
      key,
      nonce: oneOf('n'),
      ...applicant,
    }),
    kind(7, 'confirm', { orderId, reference: oneOf(null, 'pay-1', 'pay-2'), evenIfExpired: fc.boolean() }),
    kind(4, 'cancel', { orderId, onlyFor: oneOf(undefined, undefined, 'ann') }),
    kind(2, 'extend', { orderId, expiresAt: tick(12) }),
    kind(2, 'refund', { orderId, restock: oneOf(undefined, false) }),
    kind(4, 'refund', { orderId, quantity, restock: oneOf(undefined, true, false), key }),
    kind(variants ? 5 : 1, 'refund', { orderId, items: basket, restock: oneOf(undefined, true, false), key }),
    kind(4, 'restock', {
      delta: oneOf(-3, -1, 1, 2, 4),
      variantId: variants ? fc.option(variantId, { nil: undefined, freq: 3 }) : rarely(variantId),
      key,
    }),
    kind(3, 'update', { settings: fc.record(settings, { requiredKeys: [] }) }),
    kind(1, 'setVariant', { variantId, price: oneOf(undefined, null, 500) }),
    kind(list ? 16 : 1, 'enter', {
      buyerId,
      variantId: mostly<string | null>(variantId, null),
      quantity,
      ...applicant,
    }),
    kind(list ? 3 : 1, 'withdraw', { buyerId }),
    kind(1, 'erase', { force: oneOf(false, false, false, true) }),
    kind(1, 'sweep'),
  );
}

/** A sale as batches of commands, each with its time. The first makes the product. */
export function sales(features: Features) {
  const batch = fc.record({
    after: fc.oneof(oneOf(0), oneOf(0), tick(2)),
    commands: fc.array(commands(features), { minLength: 1, maxLength: 6 }),
  });
  return fc
    .tuple(creation(features), fc.array(batch, { maxLength: 30, size: 'max' }))
    .map(([first, batches]) => {
      let now = 0;
      return [
        { now, commands: [first] as Command[] },
        ...batches.map(({ after, commands }) => ({ now: (now += after), commands })),
      ];
    });
}
