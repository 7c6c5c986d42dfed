import { InvalidArgumentError } from 'commander';

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    const value = /^\d+$/.test(text.trim()) ? Number(text) : NaN;
    if (value >= min && value <= max) return value;
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}, in digits only.`);
  };
}

export function portList(text: string): number[] {
  const parts = text.split(/[\s,]+/).filter(Boolean);
  const ports = parts.map(wholeNumber(1, 65_535));
  if (ports.length > 0 && new Set(ports).size === ports.length) return ports;
  throw new InvalidArgumentError('Give a different port for each instance, such as 8888,8889.');
}

/** An instance's base URL, from that, a bare port, `host:port`, or the URL that buyers call. */
export function baseUrl(text: string): string {
  const address = text.trim().replace(/^:?(\d+)$/, '127.0.0.1:$1');
  const url = URL.parse(address.includes('://') ? address : `http://${address}`);
  // The text is not quoted back, since it may hold a password.
  if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
    throw new Error("An instance's URL must look like http://127.0.0.1:8888, with no user or password.");
  }
  return url.origin + url.pathname.replace(/(\/seckill|\/deduct-stock)?\/*$/, '');
}
