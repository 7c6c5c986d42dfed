import { currencyDigits, fromDecimal, toDecimal } from '../../contract/money.js';
import { MAX_UNITS } from '../../contract/terms.js';
import { figure } from './wording.js';

/** A fault that is shown beside the named field. */
export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

export function refuse(field: string, message = 'Fill this in.'): never {
  throw new FieldError(field, message);
}

/** Reads a form's fields as people type them. An empty field is undefined. */
export class FormValues {
  constructor(
    private readonly initial: Record<string, string | undefined>,
    private readonly typed: Record<string, string>,
  ) {}

  isChanged(...names: string[]): boolean {
    return names.some((name) => name in this.typed && this.typed[name] !== (this.initial[name] ?? ''));
  }

  /** The rows of the form's table that have something in them. A cell is named `<row>.<column>`. */
  get rows(): number[] {
    const filled = Object.keys(this.typed).filter((name) => /^\d/.test(name) && this.text(name));
    return [...new Set(filled.map((name) => parseInt(name)))].sort((a, b) => a - b);
  }

  text(name: string): string | undefined {
    return (this.typed[name] ?? this.initial[name])?.trim() || undefined;
  }

  whole(name: string, min = 0, max: number = MAX_UNITS): number | undefined {
    const text = this.text(name)?.normalize('NFKC').replace('−', '-');
    if (text === undefined) return undefined;
    const value = /^[+-]?(\d+|[1-9]\d{0,2}([,. ']\d{3})+)$/.test(text) && Number(text.replace(/[,. ']/g, ''));
    if (value !== false && value >= min && value <= max) return value;
    return refuse(name, `This must be a whole number from ${figure(min)} to ${figure(max)}.`);
  }

  amount(name: string, currency: string | undefined): number | undefined {
    const text = this.text(name)?.normalize('NFKC');
    if (text === undefined) return undefined;
    if (!currency) refuse(name, 'A price needs a currency, such as EUR.');
    // Three digits after a separator could be thousands, unless the currency has three decimals.
    const [, separator, fraction = ''] = /([.,])(\d+)$/.exec(text) ?? [];
    const unclear = fraction.length === 3 && (separator === ',' || currencyDigits(currency) < 3);
    const advice = `“${text}” is not an amount in ${currency}. Write it like ${toDecimal(129_900, currency)}.`;
    return (unclear ? undefined : fromDecimal(text.replace(',', '.'), currency)) ?? refuse(name, advice);
  }

  /** In ISO 8601. The browser itself refuses a time that is half typed. */
  time(name: string): string | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    if (!/^2\d{3}-/.test(text)) refuse(name, 'The year must be from 2000 to 2999.');
    const time = new Date(text);
    if (time.getHours() !== Number(text.slice(11, 13)))
      refuse(name, 'The clocks skip this time when they go forward.');
    return time.toISOString();
  }
}

/** A time as a field shows it. Seconds are there only if it has some, since they would have to be typed too. */
export function timeField(instant: string | null | undefined): string | undefined {
  if (!instant) return undefined;
  const time = new Date(instant);
  const local = new Date(time.getTime() - time.getTimezoneOffset() * 60_000);
  return local.toISOString().slice(0, 19).replace(/:00$/, '');
}
