// Every term of a sale, declared once. Inputs, views, events, schemas and stored fields are derived from this.

/** The most units that a product, an order or a limit can have. */
export const MAX_UNITS = 1_000_000_000;
export const MAX_HOLD_SECONDS = 30 * 24 * 3600;

/** The terms that a variant and a group take, as the product does. A purchase must pass all three levels. */
export const LEVEL_TERMS = {
  perBuyerLimit: { kind: 'whole', min: 1, max: MAX_UNITS, about: 'The most units that one buyer may have.' },
  startsAt: { kind: 'time', about: 'Nothing is sold before this time.' },
  endsAt: { kind: 'time', about: 'Nothing is sold from this time on.' },
  paused: { kind: 'flag', about: 'Nothing is sold while it is true.' },
  price: {
    kind: 'whole',
    min: 0,
    max: Number.MAX_SAFE_INTEGER,
    about: "In the currency's smallest unit. The price of the nearest level applies.",
  },
  metadata: { kind: 'metadata', about: "The shop's own notes." },
} as const;

export const TERMS = {
  ...LEVEL_TERMS,
  holdSeconds: {
    kind: 'whole',
    min: 1,
    max: MAX_HOLD_SECONDS,
    about: 'How long an order waits for payment.',
  },
  holdsUntil: { kind: 'time', about: 'No hold lapses before this time.' },
  currency: { kind: 'currency', about: 'An ISO 4217 code, such as EUR.' },
  requires: { kind: 'requirement', about: 'The claim that a buyer needs, in a presale.' },
  publicMetadata: { kind: 'names', about: 'The keys of `metadata` that anyone may see, on every level.' },
} as const;

export type TermName = keyof typeof TERMS;
export type LevelTermName = keyof typeof LEVEL_TERMS;

/** The shop's own notes: up to 1 KiB as JSON. */
export type Metadata = Record<string, string>;

/** Until `until`, or always, only a buyer whose `claim` is or contains `value` may buy or enter. */
export interface Requirement<Time> {
  claim: string;
  value: string | number | boolean;
  until?: Time | null;
}

interface ValueOfKind<Time> {
  whole: number;
  time: Time;
  flag: boolean;
  currency: string;
  metadata: Metadata;
  requirement: Requirement<Time>;
  names: string[];
}

/** Terms with their times as `Time`. `Cleared` is null where a term can be cleared. */
export type TermValues<Time, Name extends TermName = TermName, Cleared = never> = {
  [Each in Name]?: ValueOfKind<Time>[(typeof TERMS)[Each]['kind']] | Cleared;
};

/** The terms among these fields, with each time converted. A null stays, since it clears a term. */
export function mapTerms<From, To>(
  fields: TermValues<From, TermName, null>,
  convert: (time: From) => To,
): TermValues<To, TermName, null> {
  const terms: Record<string, unknown> = {};
  for (const name in fields) {
    const kind = TERMS[name as TermName]?.kind;
    let value: unknown = fields[name as TermName];
    if (!kind || value === undefined) continue;
    if (value !== null && kind === 'time') value = convert(value as From);
    if (value !== null && kind === 'requirement') {
      const { claim, value: wanted, until = null } = value as Requirement<From>;
      value = { claim, value: wanted, until: until === null ? null : convert(until) };
    }
    terms[name] = value;
  }
  return terms;
}
