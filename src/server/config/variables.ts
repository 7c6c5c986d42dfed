export class ConfigError extends Error {}

export type Environment = Record<string, string | undefined>;

const YES = ['true', 'yes', 'on', '1'];
const NO = ['false', 'no', 'off', '0'];

/** `$(command)`, `${NAME}`, `$NAME`, `%NAME%`, and a command whose backquotes the parser of .env took for quotes. */
const UNEXPANDED = /\$\(.+\)|\$\{.+\}|^(\$[A-Z_]+|%\w+%)$|openssl rand|\/dev\/urandom/;
const QUOTED = /^(['"`]).*\1$|^[“‘].*[”’]$|^<.+>$/s;

/** Reads typed values, and gathers every fault so that one start-up names them all. No fault quotes a value. */
export class Variables {
  private readonly faults: string[] = [];

  constructor(private readonly environment: Environment) {}

  text(name: string): string | undefined {
    return this.environment[name]?.trim() || undefined;
  }

  /** `read` throws an error that says what is wrong with the text. */
  parsed<T>(name: string, read: (text: string) => T): T | undefined {
    return this.checked(name, (text) => read(literal(text)));
  }

  private checked<T>(name: string, read: (text: string) => T): T | undefined {
    const text = this.text(name);
    try {
      return text === undefined ? undefined : read(text);
    } catch (error) {
      this.fault(`${name}: ${(error as Error).message}.`);
      return undefined;
    }
  }

  /** It allows quotes, since stored keys may have them in their prefix. */
  matching(name: string, pattern: RegExp, rule: string): string | undefined {
    return this.checked(name, (text) => (pattern.test(text) ? text : fail(rule)));
  }

  integer(name: string, min: number, max: number): number | undefined {
    return this.parsed(name, (text) => {
      const value = /^\d+$/.test(text) ? Number(text) : NaN;
      return value >= min && value <= max
        ? value
        : fail(`must be a whole number from ${min} to ${max}, in digits only`);
    });
  }

  oneOf<T extends string>(name: string, choices: readonly T[]): T | undefined {
    return this.parsed(
      name,
      (text) =>
        choices.find((choice) => choice === text.toLowerCase()) ??
        fail(`must be one of ${choices.join(', ')}`),
    );
  }

  flag(name: string): boolean | undefined {
    const choice = this.oneOf(name, [...YES, ...NO]);
    return choice === undefined ? undefined : YES.includes(choice);
  }

  require(name: string, hint: string): void {
    if (this.text(name) === undefined) this.fault(`${name} is required: ${hint}.`);
  }

  fault(message: string): void {
    this.faults.push(message);
  }

  throwFaults(): void {
    if (this.faults.length > 0) throw new ConfigError(this.faults.join('\n'));
  }
}

export function fail(rule: string): never {
  throw new Error(rule);
}

/** Refuses text that stands where its value was meant to. As a secret, it would work and be easy to guess. */
export function literal(text: string): string {
  if (UNEXPANDED.test(text))
    fail('holds a shell command or variable, which is not expanded. Paste the value itself');
  if (QUOTED.test(text))
    fail('has quotes or brackets around it, as `docker run --env-file` leaves them. Remove them');
  return text;
}
