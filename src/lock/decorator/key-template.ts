import { LockUsageError } from '../errors.js';
import type { ParameterName } from './parameter-names.js';

type Reader = (args: unknown[]) => string;

const PLACEHOLDER = /<([^<>]*)>/;
const PATH = /^[^\s.]+(\.[^\s.]+)*$/;
const ADVICE = 'Name it by position, as in <0> or <0.id>, or pass a key function';

/** Turns `lock:<productId>` into a function of a method's arguments. It throws rather than guess a value. */
export function compileKeyTemplate(
  template: string,
  parameters: ParameterName[],
  where: string,
): (...args: unknown[]) => string {
  if (typeof template !== 'string' || template === '') {
    throw new LockUsageError(`${where} needs a key template or a key function`);
  }
  const parts = template.split(PLACEHOLDER).map((part, index): Reader => {
    if (index % 2 === 1) return compilePlaceholder(part.trim(), parameters, `${where}: <${part}>`);
    // Left as text, a mistyped placeholder would give every call the same key.
    if (/[<>]|\$\{/.test(part)) {
      throw new LockUsageError(`${where}: write each placeholder of "${template}" as <name>`);
    }
    return () => part;
  });
  return (...args) => parts.reduce((key, read) => key + read(args), '');
}

function compilePlaceholder(path: string, parameters: ParameterName[], where: string): Reader {
  if (!PATH.test(path)) throw new LockUsageError(`${where} must be a name, a position or a dotted path`);
  const [root, ...rest] = path.split('.') as [string, ...string[]];
  const named = /^\d+$/.test(root)
    ? [{ path: [String(Number(root))] }]
    : parameters.filter(({ name }) => name === root);
  const maybeRenamed = named.length > 0 ? [] : parameters.filter((each) => mayHaveBeenNamed(root, each));

  return (args) => {
    const roots =
      named.length > 0
        ? named.map(({ path }) => follow(args, path))
        : args.map((argument) => property(argument, root)).filter((value) => value !== undefined);
    if (roots.length === 0) {
      throw new LockUsageError(
        `${where} is neither a parameter nor a property of an argument. Check its spelling and that the ` +
          `caller gave it. If the code is minified, names are gone. ${ADVICE}`,
      );
    }
    const [text, ...others] = roots.map((value) => asText(follow(value, rest), where));
    if (others.some((other) => other !== text)) {
      throw new LockUsageError(
        `${where} is ambiguous: several arguments give it, and they differ. ${ADVICE}`,
      );
    }
    for (const parameter of maybeRenamed) {
      const value = follow(follow(args, parameter.path), rest);
      if (!isKeyPart(value) || String(value) === text) continue;
      throw new LockUsageError(
        `${where} is ambiguous: it is a property of an argument, but may be the parameter "${parameter.name}", ` +
          `renamed by a compiler. ${ADVICE}`,
      );
    }
    return text!;
  };
}

/** A compiler avoids a clash of names with a suffix, as in `id2`, `id_1` or `id$1`. */
function mayHaveBeenNamed(wanted: string, { name, minified }: ParameterName): boolean {
  return minified || (name.startsWith(wanted) && /^[_$]?\d+$/.test(name.slice(wanted.length)));
}

function isKeyPart(value: unknown): value is string | number | bigint {
  return typeof value === 'string' || typeof value === 'bigint' || Number.isFinite(value);
}

function follow(start: unknown, path: string[]): unknown {
  return path.reduce(property, start);
}

function property(owner: unknown, name: string): unknown {
  return typeof owner === 'object' && owner !== null ? Reflect.get(owner, name) : undefined;
}

function asText(value: unknown, where: string): string {
  if (value === undefined || value === null || value === '') {
    throw new LockUsageError(`${where} has no value in this call. Pass one, or validate it before the call`);
  }
  if (isKeyPart(value)) return String(value);
  const found = typeof value === 'number' ? value : `of type ${typeof value}`;
  throw new LockUsageError(
    `${where} must be a string, a number or a bigint, but is ${found}. ` +
      'Name one of its properties, as in <order.id>, or pass a key function',
  );
}
