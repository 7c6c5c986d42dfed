// Readers of URLs and addresses. Each refuses one that can never work.
import express from 'express';
import { fail } from './variables.js';

/** The Fetch standard's bad ports. Node's `fetch` refuses them without trying. */
const BLOCKED_PORTS = `0 1 7 9 11 13 15 17 19 20 21 22 23 25 37 42 43 53 69 77 79 87 95 101 102 103 104 109 110 111 113
  115 117 119 123 135 137 139 143 161 179 389 427 465 512 513 514 515 526 530 531 532 540 548 554 556 563 587 601 636
  989 990 993 995 1719 1720 1723 2049 3659 4045 4190 5060 5061 6000 6566 6665 6666 6667 6668 6669 6679 6697 10080`;
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;

export function httpUrl(text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) fail('must be a URL that starts with http:// or https://');
  if (url.hostname.includes('*')) fail('must name each host in full, with no *');
  if (BLOCKED_PORTS.split(/\s+/).includes(url.port))
    fail(`browsers and Node's fetch never call port ${url.port}. Serve it on another`);
  return url;
}

export function keysUrl(text: string): URL {
  const url = httpUrl(text);
  if (url.username || url.password) fail('must not hold a user name or a password');
  if (url.protocol === 'http:' && !LOOPBACK.test(url.hostname))
    fail('must use https, except on loopback, or the keys could be replaced on the way');
  return url;
}

export function origins(text: string): string[] {
  return text
    .split(/[\s,]+/)
    .filter(Boolean)
    .map((origin) => (origin === '*' ? origin : httpUrl(origin).origin));
}

export function proxies(text: string): boolean | number | string {
  if (/^(true|false)$/i.test(text)) return text.toLowerCase() === 'true';
  if (/^\d+$/.test(text)) return Number(text);
  try {
    express().set('trust proxy', text);
    return text;
  } catch {
    return fail('must be a number of proxies, or a list of their addresses or subnets');
  }
}
