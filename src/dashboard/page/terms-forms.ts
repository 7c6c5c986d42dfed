// The forms that set terms: of a product, a group or a variant. Their fields follow contract/terms.ts.
import type { TermChanges } from '../../contract/events.js';
import type { CreateProductInput, UpdateProductInput } from '../../contract/inputs.js';
import { toDecimal } from '../../contract/money.js';
import { LEVEL_TERMS, TERMS, type TermName } from '../../contract/terms.js';
import type { GroupView, ProductView } from '../../contract/views.js';
import { addressOf, client, storeNow } from './api.js';
import { REASON, type Field, type Form, type Plan } from './dialog.js';
import { refuse, timeField, type FormValues } from './form-values.js';
import { counted, figure, joined, localAndUtc, money } from './wording.js';

const LABELS: Record<TermName, string> = {
  price: 'Price',
  currency: 'Currency',
  startsAt: 'Starts',
  endsAt: 'Ends',
  perBuyerLimit: 'Limit per buyer',
  holdSeconds: 'Seconds to pay',
  holdsUntil: 'No hold lapses before',
  paused: 'Paused',
  requires: 'Presale',
  metadata: 'Metadata',
  publicMetadata: 'Public metadata',
};
const NAMES = Object.keys(LABELS) as TermName[];
const LEVEL_NAMES = NAMES.filter((name) => name in LEVEL_TERMS);
const PRODUCT_NAMES = NAMES.filter((name) => name !== 'paused');

function describe(name: TermName, terms: TermChanges, currency?: string): string {
  const value = terms[name];
  if (value === undefined || value === null || value === false) return '';
  if (name === 'price') return money(terms.price, currency);
  if (name === 'requires') {
    const { claim, value, until } = terms.requires!;
    return joined(' until ', [`${claim} = ${value}`, until && localAndUtc(until)]);
  }
  if (typeof value === 'string') return TERMS[name].kind === 'time' ? localAndUtc(value) : value;
  return typeof value === 'number' ? figure(value) : value === true ? 'yes' : JSON.stringify(value);
}

/** The terms that are set, by their labels. */
export function describeTerms(terms: TermChanges, currency?: string): Record<string, string> {
  const all = NAMES.map((name) => [LABELS[name], describe(name, terms, currency)] as const);
  return Object.fromEntries(all.filter(([, text]) => text));
}

/** Metadata has no field, since the shop's programs write it. */
function fieldsOf(name: TermName, terms: TermChanges, currency?: string): Field[] {
  const [field, value] = [{ name, label: LABELS[name], placeholder: 'None' }, terms[name]];
  switch (TERMS[name].kind) {
    case 'whole':
    case 'currency':
      if (name === 'price' && typeof value === 'number')
        return [{ ...field, value: toDecimal(value, currency!) }];
      return [{ ...field, value: (value as number | string | null)?.toString() }];
    case 'time':
      return [{ ...field, type: 'datetime-local', value: timeField(value as string) }];
    case 'flag':
      return [{ ...field, value: value ? 'yes' : '', choices: { '': 'No', yes: 'Yes' } }];
    case 'requirement':
      return [
        { ...field, name: 'claim', label: 'Presale claim', value: terms.requires?.claim },
        { name: 'value', label: 'Value of the claim', value: terms.requires?.value.toString() },
        {
          name: 'until',
          label: 'Presale until',
          type: 'datetime-local',
          value: timeField(terms.requires?.until),
        },
      ];
    default:
      return [];
  }
}

/** Only the terms that were edited, so that saving leaves a colleague's change to another alone. */
function readTerms(values: FormValues, seen: TermChanges, currency: string | undefined): TermChanges {
  const terms: Record<string, unknown> = {};
  for (const name of NAMES.filter((each) => values.isChanged(each))) {
    const term = TERMS[name];
    if (term.kind === 'whole' && name !== 'price')
      terms[name] = values.whole(name, term.min, term.max) ?? null;
    if (term.kind === 'time') terms[name] = values.time(name) ?? null;
    if (term.kind === 'flag') terms[name] = values.text(name) !== undefined;
    if (term.kind === 'currency') terms[name] = currency ?? null;
  }
  if (values.isChanged('price', 'currency')) terms.price = values.amount('price', currency) ?? null;
  if (values.isChanged('claim', 'value', 'until')) {
    const [claim, until] = [values.text('claim'), values.time('until')];
    const value = values.isChanged('value') ? values.text('value') : seen.requires?.value;
    const isSet = (claim ?? value ?? until) !== undefined;
    terms.requires = isSet
      ? { claim: claim ?? refuse('claim'), value: value ?? refuse('value'), until }
      : null;
  }
  return terms;
}

function phaseOf({ startsAt, endsAt }: TermChanges): 'ended' | 'scheduled' | 'open' {
  if (endsAt && Date.parse(endsAt) <= storeNow()) return 'ended';
  return startsAt && Date.parse(startsAt) > storeNow() ? 'scheduled' : 'open';
}

/** Each term before and after, and then what that does to the sale at once. */
function effectsOf(product: ProductView, level: TermChanges, changes: TermChanges): unknown[] {
  const after = { ...level, ...changes };
  const phase = phaseOf(after) !== phaseOf(level) && phaseOf(after);
  const { draw, waiting, listClosed, currency } = product;
  const whole = level === product;
  const awaitsDraw = whole && draw?.seed === null && !listClosed;
  const lines = NAMES.filter((name) => name in changes).map((name) => {
    const texts = [describe(name, level, currency), describe(name, after, after.currency ?? currency)];
    return (
      texts[0] !== texts[1] &&
      `${LABELS[name]}: ${texts.map((text) => text || (name === 'paused' ? 'no' : 'none')).join(' → ')}`
    );
  });
  const opens = phaseOf(after) === 'open' && !after.paused && (phase || changes.paused === false);
  return [
    ...lines,
    opens &&
      (whole ? 'The sale opens at once.' : 'It goes on sale at once, if the levels above it are open.'),
    phase === 'open' &&
      awaitsDraw &&
      `The draw is made at once, among ${counted(waiting!, 'entry', 'entries')}, for good.`,
    phase === 'scheduled' && 'Nothing is sold until the start.',
    phase === 'ended' && 'The sale ends at once. Held orders can still be paid.',
    phase === 'ended' &&
      whole &&
      waiting !== undefined &&
      'The list closes for good, and all who wait have lost.',
    changes.paused &&
      'Nothing is sold until you resume. Holds still expire, unless you set “No hold lapses before”.',
    changes.paused && awaitsDraw && 'The draw is still made at the start, unless you move that.',
  ];
}

/** What a change relies on: the terms that it replaces, and the times that its effects were worked out from. */
function expected(level: TermChanges, changes: TermChanges): Record<string, unknown> {
  // A pause is right whatever else has changed.
  const timed = 'startsAt' in changes || 'endsAt' in changes || changes.paused === false;
  const names = [...Object.keys(changes), ...(timed ? ['startsAt', 'endsAt'] : [])] as TermName[];
  return Object.fromEntries(names.map((name) => [name, level[name] ?? null]));
}

function planUpdate({ id, currency }: ProductView, input: UpdateProductInput, effects: unknown[]): Plan {
  // An amount means something else in another currency.
  const expect = { ...input.expect, ...(!input.paused && { currency: currency ?? null }) };
  return {
    effects,
    async send({ reason }) {
      const { state } = await client.updateProduct(id, { ...input, expect, reason });
      return `Saved. ${id} is ${state.replace('_', ' ')}.`;
    },
  };
}

export function planTerms(product: ProductView, changes: TermChanges): Plan {
  const input = { ...changes, expect: expected(product, changes) };
  return planUpdate(product, input, effectsOf(product, product, changes));
}

function edited(values: FormValues, seen: TermChanges, currency: string | undefined): TermChanges {
  const changes = readTerms(values, seen, currency);
  return Object.keys(changes).length > 0 ? changes : refuse('price', 'Nothing is changed yet.');
}

export const editForm = (product: ProductView): Form => ({
  title: `Edit ${product.id}`,
  fields: [...PRODUCT_NAMES.flatMap((name) => fieldsOf(name, product, product.currency)), REASON],
  submit: 'Save',
  plan: (values) => planTerms(product, edited(values, product, values.text('currency')?.toUpperCase())),
});

/** `level` has its own price, and not the one that applies. */
export const levelForm = (product: ProductView, list: 'variants' | 'groups', level: GroupView): Form => ({
  title: `Edit ${level.id} of ${product.id}`,
  about:
    'A purchase must pass the terms of its variant, its group and the product. The nearest price applies.',
  fields: [...LEVEL_NAMES.flatMap((name) => fieldsOf(name, level, product.currency)), REASON],
  submit: 'Save',
  plan(values) {
    const changes = edited(values, level, product.currency);
    const { price, ...seen } = expected(level, changes);
    const expect = {
      [list]: [{ id: level.id, ...seen, [list === 'variants' ? 'ownPrice' : 'price']: price }],
    };
    const input = { [list]: [{ id: level.id, ...changes }], expect };
    return planUpdate(product, input, effectsOf(product, level, changes));
  },
});

const VARIANT_COLUMNS: Field[] = [
  { name: 'id', label: 'Variant' },
  { name: 'stock', label: 'Its stock' },
  { name: 'price', label: 'Its price' },
  { name: 'group', label: 'Its group' },
];

type Table = { input: Pick<CreateProductInput, 'variants' | 'groups'>; effects: string[] };

/** The table's rows, with the groups among them that are new. */
function readVariants(values: FormValues, currency: string | undefined, product?: ProductView): Table {
  const ids = new Set(product?.variants?.map(({ id }) => id));
  const variants = values.rows.map((row) => {
    const id = values.text(`${row}.id`) ?? refuse(`${row}.id`);
    if (ids.has(id)) refuse(`${row}.id`, `There is a variant ${id} already.`);
    ids.add(id);
    const stock = values.whole(`${row}.stock`) ?? refuse(`${row}.stock`);
    return { id, stock, price: values.amount(`${row}.price`, currency), group: values.text(`${row}.group`) };
  });
  const named = new Set(variants.flatMap(({ group }) => group ?? []));
  const groups = [...named].filter((id) => !product?.groups?.some((group) => group.id === id));
  return {
    input: { variants, groups: groups.length > 0 ? groups.map((id) => ({ id })) : undefined },
    effects: variants.map(({ id, stock, price, group }) =>
      joined(', ', [
        `Variant ${id}: ${counted(stock, 'unit')}`,
        money(price, currency),
        group && `in ${group}`,
      ]),
    ),
  };
}

export const addVariantsForm = (product: ProductView): Form => ({
  title: `Add variants to ${product.id}`,
  about: 'For a whole sheet, use seckill import --into.',
  fields: [REASON],
  columns: VARIANT_COLUMNS,
  submit: 'Add',
  plan(values) {
    if (values.rows.length === 0) refuse('0.id');
    const { input, effects } = readVariants(values, product.currency, product);
    return planUpdate(product, input, [...effects, product.state === 'open' && 'They go on sale at once.']);
  },
});

const METHODS = {
  '': 'The first to buy',
  waitingList: 'The first to buy, then a waiting list',
  draw: 'The winners of a draw at the start',
};

export const createForm = (): Form => ({
  title: 'New product',
  fields: [
    { name: 'id', label: 'Product id' },
    { name: 'stock', label: 'Stock', placeholder: 'With variants: a shared cap, or none' },
    ...PRODUCT_NAMES.filter((name) => name !== 'holdsUntil').flatMap((name) => fieldsOf(name, {})),
    { name: 'method', label: 'Who gets one', choices: METHODS },
  ],
  columns: VARIANT_COLUMNS,
  submit: 'Create',
  plan(values) {
    const id = values.text('id') ?? refuse('id');
    const [currency, method] = [values.text('currency')?.toUpperCase(), values.text('method')];
    const terms = readTerms(values, {}, currency);
    if (phaseOf(terms) === 'ended') refuse('endsAt', 'This time has passed.');
    const table = values.rows.length > 0 ? readVariants(values, currency) : undefined;
    const stock = values.whole('stock') ?? (table ? undefined : refuse('stock'));
    const input = { ...terms, ...table?.input, ...(method && { [method]: true }), stock };
    return {
      effects: [
        phaseOf(terms) === 'open' && 'The sale opens at once.',
        stock !== undefined && `${table ? 'Shared cap' : 'Stock'}: ${counted(stock, 'unit')}`,
        ...Object.entries(describeTerms(terms, currency)).map((term) => term.join(': ')),
        ...(table?.effects ?? []),
      ],
      async send({ again }) {
        const { replayed } = await client.createProduct(id, input);
        location.hash = addressOf({ product: id });
        return replayed && !again ? `${id} existed already, and was not reset.` : `Created ${id}.`;
      },
    };
  },
});
