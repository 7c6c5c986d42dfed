// The two forms that set a product's terms: making it, and editing it.
import type { SeckillError } from '../../client/index.js';
import type { CreateProductInput, TermsInput } from '../../contract/inputs.js';
import { currencyDigits, toDecimal } from '../../contract/money.js';
import type { ProductView } from '../../contract/views.js';
import { openForm, type Field } from './form.js';
import { FieldError, missing, readAmount, readWhole, type FormValues } from './form-values.js';
import { storeNow } from './live-state.js';
import { client } from './session.js';

const NOTHING_RESET = 'Nothing was reset or changed. Use Edit or Restock on its card.';

export function openCreate(onCreated: (productId: string) => void): void {
  openForm({
    title: 'New product',
    submitLabel: 'Create',
    fields: [
      { name: 'productId', label: 'Product id' },
      { name: 'stock', label: 'Stock', hint: 'With variants: an optional shared cap.' },
      ...saleFields({}),
      {
        name: 'variants',
        label: 'Variants',
        type: 'lines',
        placeholder: '42, 10\n43, 5, 129.00',
        hint: 'One on each line: its id, its stock and, if it has its own, its price.',
      },
      {
        name: 'method',
        label: 'Who gets one',
        choices: [
          ['', 'The first to buy'],
          ['waitingList', 'The first to buy, then a waiting list'],
          ['draw', 'The winners of a draw at the start'],
        ],
      },
      ...presaleFields({}),
    ],
    async submit(values) {
      const id = values.id('productId');
      const method = values.text('method');
      const filled = Object.entries(termsOf(values, method === 'draw')).filter(([, value]) => value !== null);
      const input: CreateProductInput = {
        ...Object.fromEntries(filled),
        ...(method && { [method]: true }),
        stock: values.whole('stock') ?? undefined,
        variants: variantsOf(values),
      };
      const { replayed } = await client.createProduct(id, input).catch((error: SeckillError) => {
        throw inFormWords(error, input);
      });
      if (replayed) throw new FieldError('productId', `This product exists already. ${NOTHING_RESET}`);
      onCreated(id);
      return `Created ${id}.`;
    },
  });
}

export function openEdit(product: ProductView): void {
  openForm({
    title: `Edit ${product.id}`,
    submitLabel: 'Save',
    fields: [...saleFields(product), ...presaleFields(product)],
    async submit(values) {
      const changes = termsOf(values, product.draw?.seed === null);
      if (Object.keys(changes).length === 0) return 'Nothing was changed.';
      refuseRescaledPrices(product, changes.currency);
      await client.updateProduct(product.id, changes);
      return `Saved the terms of ${product.id}.`;
    },
  });
}

/** A variant's own price keeps its number, so 129.00 EUR would become 12,900 JPY. */
function refuseRescaledPrices(
  { currency, price, variants }: ProductView,
  next: string | null | undefined,
): void {
  if (!currency || !next || currencyDigits(next) === currencyDigits(currency)) return;
  if (variants?.some((variant) => variant.price !== (price ?? null)))
    throw new FieldError(
      'currency',
      `${next} has another number of decimals, which would change the variants’ own prices.`,
    );
}

function inFormWords(error: SeckillError, { variants }: CreateProductInput): Error {
  if (error.code === 'product_exists')
    return new FieldError('productId', `This product exists already, with other terms. ${NOTHING_RESET}`);
  const [, index, rule] = /^In variants\[(\d+)\]\W+(.*)/.exec(error.message) ?? [];
  if (rule) return new FieldError('variants', `For “${variants![Number(index)]!.id}”, the ${rule}`);
  return Object.assign(error, { message: error.message.replace(/^id /, 'productId ') });
}

function saleFields(product: Partial<ProductView>): Field[] {
  const { perBuyerLimit, holdSeconds, startsAt, endsAt, price, currency } = product;
  const decimal = price === undefined ? '' : toDecimal(price, currency!);
  return [
    { name: 'perBuyerLimit', label: 'Limit per buyer', value: perBuyerLimit, placeholder: 'None' },
    { name: 'holdSeconds', label: 'Seconds to pay', value: holdSeconds, placeholder: 'None: sold at once' },
    { name: 'startsAt', label: 'Starts', type: 'time', value: startsAt, hint: 'Local time. Empty: at once.' },
    { name: 'endsAt', label: 'Ends', type: 'time', value: endsAt, hint: 'Local time. Empty: never.' },
    { name: 'price', label: 'Price', value: decimal, placeholder: 'None' },
    { name: 'currency', label: 'Currency', value: currency, placeholder: 'Such as EUR' },
  ];
}

function presaleFields({ requires }: Partial<ProductView>): Field[] {
  const hint = "What a buyer's token must have.";
  return [
    { name: 'requires.claim', label: 'Presale claim', value: requires?.claim, placeholder: 'None', hint },
    { name: 'requires.value', label: 'Value of the claim', value: requires && String(requires.value) },
    {
      name: 'requires.until',
      label: 'Presale until',
      type: 'time',
      value: requires?.until,
      hint: 'Local time. Empty: always.',
    },
  ];
}

/** Only the terms that were edited, so that saving does not undo what someone else has changed meanwhile. */
function termsOf(values: FormValues, awaitsDraw: boolean): TermsInput {
  const terms: TermsInput = {};
  const changed = (...names: string[]): boolean => names.some((name) => values.isChanged(name));
  const currency = values.text('currency')?.toUpperCase() ?? null;
  for (const name of ['perBuyerLimit', 'holdSeconds'] as const)
    if (changed(name)) terms[name] = values.whole(name);
  if (changed('currency')) terms.currency = currency;
  if (changed('price', 'currency')) terms.price = values.amount('price', currency);

  // A half-typed time reads as empty, so the times are checked even if they seem unchanged.
  const [startsAt, endsAt, until] = ['startsAt', 'endsAt', 'requires.until'].map((name) => values.time(name));
  const refusePast = (name: string, time: Date | null | undefined, result: string): void => {
    if (changed(name) && time && time.getTime() <= storeNow())
      throw new FieldError(name, `This time has passed, so ${result} at once.`);
  };
  if (awaitsDraw) refusePast('startsAt', startsAt, 'the draw would be made');
  refusePast('endsAt', endsAt, 'the sale would end');
  refusePast('requires.until', until, 'the presale would end');
  if (changed('startsAt')) terms.startsAt = startsAt;
  if (changed('endsAt')) terms.endsAt = endsAt;

  if (changed('requires.claim', 'requires.value', 'requires.until')) {
    const [claim, value] = [values.text('requires.claim'), values.text('requires.value')];
    terms.requires =
      (claim ?? value ?? until)
        ? { claim: claim ?? missing('requires.claim'), value: value ?? missing('requires.value'), until }
        : null;
  }
  return terms;
}

/** Cells are parted as a spreadsheet pastes them, or by commas. A comma inside a cell, as in 42,5, then stays. */
function variantsOf(values: FormValues): CreateProductInput['variants'] {
  const currency = values.text('currency')?.toUpperCase();
  const lines = values
    .text('variants')
    ?.split('\n')
    .filter((line) => line.trim() !== '');
  return lines?.map((line) => {
    const separator = ['\t', ';', ', '].find((one) => line.includes(one)) ?? ',';
    const [id, stock, price, extra] = line.split(separator).map((cell) => cell.trim());
    if (!id || !stock || extra)
      throw new FieldError('variants', `Write “${line}” like 42, 10 or 42, 10, 129.00.`);
    return {
      id,
      stock: readWhole('variants', stock)!,
      price: readAmount('variants', price || null, currency) ?? undefined,
    };
  });
}
