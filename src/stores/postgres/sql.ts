/**
 * SQL text. A call to the store is one message with several statements, which cannot have bound parameters,
 * so every value enters it through `sql`.
 */
export class Sql {
  constructor(readonly text: string) {}
}

/** An object or a list becomes JSON. */
type Value = Sql | string | number | boolean | object | null;

/** Builds SQL from a template, with each value as a literal. */
export function sql(parts: TemplateStringsArray, ...values: Value[]): Sql {
  return new Sql(parts.reduce((text, part, i) => text + literal(values[i - 1]!) + part));
}

export function commaList(values: Value[]): Sql {
  return new Sql(values.map(literal).join(', '));
}

export function identifier(name: string): Sql {
  return new Sql(`"${name.replaceAll('"', '""')}"`);
}

function literal(value: Value): string {
  if (value instanceof Sql) return value.text;
  if (value === null) return 'NULL';
  if (typeof value === 'number' || typeof value === 'boolean') return `(${value})`;
  // Text cannot hold NUL. No id holds U+FFFD either, so such an id still matches nothing.
  const text = typeof value === 'string' ? value.replaceAll('\0', '\uFFFD') : JSON.stringify(value);
  // The E makes it mean the same under any standard_conforming_strings.
  return `E'${text.replace(/['\\]/g, '$&$&')}'`;
}
