// Random sales for the property tests. Few buyers, keys and units make commands meet often.
import fc from 'fast-check';
import type { Command, Create } from '../../../src/stock/rules/commands.js';
import type { Deliver } from './model/simple-sale.js';

export type Step = Command | Deliver;

const TICK_MS = 500;
const oneOf = fc.constantFrom;
const tick = (max: number) => fc.integer({ min: 0, max }).map((n) => n * TICK_MS);
const orNull = <T>(value: fc.Arbitrary<T>) => fc.option(value, { freq: 2 });
const rarely = <T>(value: fc.Arbitrary<T>) => fc.oneof({ weight: 4, arbitrary: oneOf(undefined) }, value);

const kind = (weight: number, type: Step['type'], fields: Record<string, fc.Arbitrary<unknown>> = {}) => ({
  weight,
  arbitrary: fc.record(fields).map((values) => ({ type, ...values }) as Step),
});

const terms = {
  perBuyerLimit: orNull(oneOf(2, 4)),
  holdSeconds: oneOf(null, 1, 2),
  startsAt: orNull(tick(2)),
  endsAt: orNull(tick(30)),
};
/** Some of a variant's or a group's terms. */
const levelTerms = {
  perBuyerLimit: rarely(orNull(oneOf(1, 2, 3))),
  startsAt: rarely(orNull(tick(6))),
  endsAt: rarely(orNull(tick(20).map((time) => time + 4 * TICK_MS))),
  paused: rarely(oneOf(false, false, true)),
  price: rarely(orNull(oneOf(500, 700))),
};
const SINGLE_TERMS = { holdsUntil: orNull(tick(16)), paused: fc.boolean(), price: oneOf(500, 990, 1200) };
const requires = fc.record({ claim: oneOf('tier'), value: oneOf('gold'), until: orNull(tick(6)) });
const applicant = {
  actor: oneOf('buyer', 'buyer', 'shop'),
  maxAmount: rarely(oneOf(700, 1000, 2400)),
  claims: oneOf(undefined, { tier: 'gold' }, { tier: ['new', 'gold'] }, { tier: 'golden' }),
};
const key = oneOf(undefined, 'k1', 'k2', 'k3');
const orderId = fc.integer({ min: 1, max: 5 }).map((n) => `#${n}`);
const quantity = oneOf(1, 1, 2, 3);
const variantId = oneOf('S', 'S', 'S', 'M', 'M', 'M', 'XL', 'XL', 'L');
const basket = fc.uniqueArray(fc.record({ variantId, quantity }), {
  minLength: 1,
  maxLength: 2,
  selector: (line) => line.variantId,
});

export interface Features {
  variants?: boolean;
  list?: boolean;
}

/** S and M are in a group, and XL is not. L can be added later. */
function creation({ variants, list }: Features) {
  const variant = (id: string, group?: string) =>
    fc.record({ id: oneOf(id), group: oneOf(group), stock: fc.nat(list ? 3 : 5), ...levelTerms });
  const definition = fc.record({
    stock: fc.nat(list ? 5 : 10),
    ...terms,
    requires: rarely(requires),
    rehearsal: rarely(oneOf(true, undefined)),
    ...(variants && {
      variants: fc.tuple(variant('S', 'tee'), variant('M', 'tee'), variant('XL')),
      groups: fc.tuple(fc.record({ id: oneOf('tee'), ...levelTerms })),
      capped: fc.boolean(),
    }),
    ...(list && { startsAt: tick(4), draw: oneOf(true, true, undefined) }),
    price: oneOf(990, 990, 990, 990, 990, null),
    currency: oneOf('EUR'),
  });
  return fc
    .tuple(definition, oneOf('seed1', 'seed2', 'seed3'), fc.boolean())
    .map(([made, seed, reopen]): Create => {
      const stock =
        made.variants && !made.capped ? made.variants.reduce((sum, one) => sum + one.stock, 0) : made.stock;
      const waitingList = list && !made.draw ? true : undefined;
      return { type: 'create', definition: { ...made, stock, waitingList }, seed: made.draw && seed, reopen };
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
  const productTerms = fc.record(
    {
      ...terms,
      paused: oneOf(false, false, true),
      price: oneOf(990, 1200, 500, null),
      currency: rarely(oneOf('EUR', 'JPY')),
      requires: rarely(orNull(requires)),
    },
    { requiredKeys: [] },
  );
  const someOf = <T extends { id: string }>(part: fc.Arbitrary<T>) =>
    fc.uniqueArray(part, { minLength: 1, maxLength: 2, selector: ({ id }) => id });
  const variantChanges = someOf(
    fc.record({ id: variantId, stock: rarely(oneOf(2)), group: rarely(oneOf('tee', 'new')), ...levelTerms }),
  );
  const groupChanges = someOf(fc.record({ id: oneOf('tee', 'tee', 'tee', 'new'), ...levelTerms }));
  const expect = rarely(oneOf({ paused: false }, { price: 990 }, { sold: 0 }));
  const override = rarely(oneOf(true, false));
  const refund = { orderId, restock: oneOf(undefined, true, false), amount: rarely(oneOf(0, 400, 990)), key };
  const total = fc.nat(6);
  return fc.oneof(
    { weight: 2, arbitrary: creation(features) },
    kind(list ? 10 : 20, 'buy', {
      buyerId: fc.option(buyerId),
      quantity,
      items: mostly(basket, undefined),
      key,
      nonce: oneOf('n'),
      override,
      formVariant: oneOf(undefined, {}),
      ...applicant,
    }),
    kind(7, 'confirm', {
      orderId,
      reference: oneOf(null, 'pay-1', 'pay-2'),
      evenIfExpired: fc.boolean(),
      override,
      amount: rarely(oneOf(990)),
    }),
    kind(4, 'cancel', { orderId, onlyFor: oneOf(undefined, undefined, 'ann') }),
    kind(2, 'extend', { orderId, expiresAt: tick(12) }),
    kind(2, 'refund', {
      orderId,
      restock: oneOf(undefined, false),
      expect: rarely(oneOf({ reference: null })),
    }),
    kind(2, 'refund', { ...refund, amount: oneOf(0, 400, 990) }),
    kind(4, 'refund', { ...refund, quantity }),
    kind(variants ? 5 : 1, 'refund', { ...refund, items: basket }),
    kind(4, 'restock', {
      delta: oneOf(-3, -1, 1, 2, 4),
      variantId: variants ? fc.option(variantId, { nil: undefined, freq: 3 }) : rarely(variantId),
      key,
    }),
    kind(3, 'setStock', {
      total: variants ? rarely(total) : total,
      variants: mostly(someOf(fc.record({ id: variantId, total })), undefined),
      sequence: oneOf(undefined, 0, 1, 2, 3, 4),
    }),
    kind(3, 'update', {
      terms: productTerms,
      expect,
      waitingList: list ? rarely(fc.boolean()) : oneOf(undefined),
    }),
    kind(2, 'update', {
      terms: fc.oneof(...Object.entries(SINGLE_TERMS).map(([name, value]) => fc.record({ [name]: value }))),
    }),
    kind(variants ? 5 : 1, 'update', {
      terms: oneOf({}),
      variants: variantChanges,
      groups: rarely(groupChanges),
    }),
    kind(variants ? 2 : 0, 'update', { terms: oneOf({}), groups: groupChanges }),
    kind(1, 'block', { buyerIds: fc.array(buyerId, { minLength: 1, maxLength: 2 }) }),
    kind(2, 'unblock', { buyerId }),
    kind(2, 'deliver'),
    kind(1, 'setVariant', { variantId, price: oneOf(undefined, null, 500) }),
    kind(list ? 16 : 1, 'enter', {
      buyerId,
      variantId: mostly<string | null>(variantId, null),
      quantity,
      ...applicant,
    }),
    kind(list ? 3 : 1, 'withdraw', { buyerId, byBuyer: fc.boolean() }),
    kind(1, 'erase', { force: oneOf(false, false, true) }),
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
        { now, commands: [first] as Step[] },
        ...batches.map(({ after, commands }) => ({ now: (now += after), commands })),
      ];
    });
}

/** A draw with more entries than units, and then only the commands that decide who can be served. */
export function crowdedLists() {
  const buyerId = fc.nat(24).map((n) => `b${n}`);
  const variantId = oneOf('S', 'M', 'XL');
  const perBuyerLimit = oneOf(null, 2, 3);
  const orderId = fc.integer({ min: 1, max: 12 }).map((n) => `#${n}`);
  const entry = kind(4, 'enter', {
    buyerId,
    variantId,
    quantity: oneOf(1, 1, 2),
    maxAmount: oneOf(undefined, 500, 5000),
  });
  const items = fc.tuple(fc.record({ variantId, quantity: oneOf(1, 2) }));
  const level = (id: fc.Arbitrary<string>) =>
    fc.tuple(fc.record({ id, perBuyerLimit, paused: oneOf(false, false, true) }, { requiredKeys: ['id'] }));
  const command = fc.oneof(
    entry,
    kind(6, 'buy', { buyerId, quantity: oneOf(1), items, nonce: oneOf('n'), override: fc.boolean() }),
    kind(6, 'cancel', { orderId }),
    kind(2, 'confirm', { orderId, reference: oneOf(null), evenIfExpired: oneOf(true) }),
    kind(3, 'restock', {
      delta: oneOf(-1, 1, 3),
      variantId: fc.option(variantId, { nil: undefined, freq: 3 }),
      key: fc.nat().map(String),
    }),
    kind(1, 'withdraw', { buyerId }),
    kind(1, 'update', {
      terms: fc.record({ price: oneOf(250, 500, 990), perBuyerLimit }, { requiredKeys: [] }),
    }),
    kind(1, 'update', { terms: oneOf({}), variants: level(variantId) }),
    kind(1, 'update', { terms: oneOf({}), groups: level(oneOf('tee')) }),
  ) as fc.Arbitrary<Command>;
  const variant = (id: string, group?: string) =>
    fc.record({ id: oneOf(id), group: oneOf(group), stock: fc.nat(6), startsAt: rarely(oneOf(1200)) });
  const definition = fc.record({
    stock: fc.nat(10),
    capped: fc.boolean(),
    perBuyerLimit,
    variants: fc.tuple(variant('S', 'tee'), variant('M', 'tee'), variant('XL')),
    groups: fc.tuple(fc.record({ id: oneOf('tee'), perBuyerLimit })),
  });
  const fixed = { draw: true, startsAt: 500, holdSeconds: 1, price: 500, currency: 'EUR' };
  const opening = fc
    .tuple(definition, fc.array(entry.arbitrary, { minLength: 15, maxLength: 20 }))
    .map(
      ([made, entries]) =>
        [{ type: 'create', definition: { ...made, ...fixed }, seed: 'seed' }, ...entries] as Command[],
    );
  return fc.record({
    opening,
    batches: fc.array(fc.array(command, { maxLength: 4 }), { minLength: 10, maxLength: 20 }),
  });
}
