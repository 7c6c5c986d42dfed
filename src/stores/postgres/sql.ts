import type { Statement } from '../../backends/postgres/pool.js';

/** SQL whose values are kept apart from its text, which a server's log and a tracing agent record. */
export class Sql {
  /** A value stands between each part and the next. */
  constructor(
    readonly parts: string[],
    readonly values: (string | null)[] = [],
  ) {}

  get statement(): Statement {
    return { text: this.parts.reduce((text, part, i) => `${text}$${i}${part}`), values: this.values };
  }
}

/** An object or a list becomes JSON. */
type Value = Sql | string | number | boolean | object | null;

/** Builds SQL from a template, with each value as a parameter. */
export function sql(template: TemplateStringsArray, ...values: Value[]): Sql {
  const built = new Sql([template[0]!]);
  const { parts } = built;
  values.forEach((value, i) => {
    const inner = value instanceof Sql ? value : new Sql(['', ''], [parameter(value)]);
    parts.push(parts.pop()! + inner.parts[0]!, ...inner.parts.slice(1));
    parts.push(parts.pop()! + template[i + 1]!);
    built.values.push(...inner.values);
  });
  return built;
}

/** A set of rows with one text each. */
export function textRows(texts: string[]): Sql {
  return sql`json_array_elements_text(${texts.map(storable)})`;
}

export function identifier(name: string): Sql {
  return new Sql([`"${name.replaceAll('"', '""')}"`]);
}

function parameter(value: Value): string | null {
  if (value === null) return null;
  return typeof value === 'string' ? storable(value) : JSON.stringify(value);
}

/** Text cannot hold NUL or half of a surrogate pair. No id holds U+FFFD either, so such an id still matches nothing. */
function storable(text: string): string {
  return text.replace(/[\0\p{Cs}]/gu, '\uFFFD');
}
