import { currencyDigits, fromDecimal, toDecimal } from '../../contract/money.js';

export type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

/** A fault that is shown beside the named field. */
export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

/** Reads a form's fields as people type them. An empty field is null. The service checks the ranges. */
export class FormValues {
  private readonly controls: Map<string, Control>;
  private readonly initial: Map<string, string>;

  constructor(controls: Control[]) {
    this.controls = new Map(controls.map((control) => [control.name, control]));
    this.initial = new Map(controls.map(({ name, value }) => [name, value]));
  }

  isChanged(name: string): boolean {
    return this.controls.get(name)!.value !== this.initial.get(name);
  }

  text(name: string): string | null {
    return this.controls.get(name)?.value.trim() || null;
  }

  /** An id that goes in a URL. */
  id(name: string): string {
    const text = this.text(name) ?? missing(name);
    if (/^\.{1,2}$/.test(text)) throw new FieldError(name, 'An id cannot be only one or two dots.');
    return text;
  }

  whole(name: string): number | null {
    return readWhole(name, this.text(name));
  }

  amount(name: string, currency: string | null | undefined): number | null {
    return readAmount(name, this.text(name), currency);
  }

  time(name: string): Date | null {
    const { value, validity } = this.controls.get(name)!;
    if (validity.badInput) throw new FieldError(name, 'Fill in the whole date and time, or clear all of it.');
    if (value === '') return null;
    if (!/^2\d{3}-/.test(value)) throw new FieldError(name, 'The year must be from 2000 to 2999.');
    const time = new Date(value);
    if (time.getHours() !== Number(value.slice(11, 13)))
      throw new FieldError(name, 'The clocks skip this time when they go forward.');
    return time;
  }
}

export function missing(name: string): never {
  throw new FieldError(name, 'Fill this in.');
}

export function readWhole(name: string, text: string | null): number | null {
  if (text === null) return null;
  const plain = text.normalize('NFKC').replace('−', '-');
  if (/^[+-]?(\d{1,15}|[1-9]\d{0,2}([,. ']\d{3}){1,4})$/.test(plain))
    return Number(plain.replace(/[,. ']/g, ''));
  throw new FieldError(name, `“${text}” is not a whole number.`);
}

export function readAmount(
  name: string,
  text: string | null,
  currency: string | null | undefined,
): number | null {
  if (text === null) return null;
  if (!currency) throw new FieldError(name, 'A price needs a currency, such as EUR.');
  // Three digits after a separator could be thousands, unless the currency has three decimals.
  const [, separator, fraction = ''] = /([.,])(\d+)$/.exec(text) ?? [];
  const unclear = fraction.length === 3 && (separator === ',' || currencyDigits(currency) < 3);
  const amount = unclear ? undefined : fromDecimal(text.replace(',', '.'), currency);
  if (amount !== undefined) return amount;
  throw new FieldError(
    name,
    `“${text}” is not an amount in ${currency}. Write it like ${toDecimal(129_900, currency)}.`,
  );
}
