// The page's session, and how it keeps what it shows current.
import { useEffect, useState } from 'preact/hooks';
import { SeckillClient, type SeckillError } from '../../client/index.js';
import { STAFF_ROLES, type StaffView } from '../../contract/views.js';
import type { DashboardQuery, DashboardState } from '../dashboard.service.js';

const SESSION = 'seckill-session';
const POLL_MS = 1000;
const SLOWEST_POLL_MS = 5000;

/** The token lasts as long as the tab, and travels only in a header. */
export const session = JSON.parse(sessionStorage.getItem(SESSION) ?? 'null') as
  (StaffView & { token: string }) | null;

/** It tries once, so that the operator sees a failure at once and decides what to do. */
export const client = new SeckillClient({ url: location.origin, token: session?.token, maxTries: 1 });

export async function signIn(token: string): Promise<void> {
  const staff = await new SeckillClient({ url: location.origin, token, maxTries: 1 }).whoami();
  sessionStorage.setItem(SESSION, JSON.stringify({ ...staff, token }));
  location.reload();
}

export function signOut(): void {
  sessionStorage.removeItem(SESSION);
  location.reload();
}

export function hasRole(role: StaffView['role']): boolean {
  return STAFF_ROLES.indexOf(session!.role) <= STAFF_ROLES.indexOf(role);
}

let storeAheadMs = 0;

/** The store's clock, which is the one that opens and ends a sale. */
export const storeNow = (): number => Date.now() + storeAheadMs;

export async function readState(query: DashboardQuery): Promise<DashboardState> {
  const state = await client.dashboardState<DashboardState>(query, { timeoutMs: SLOWEST_POLL_MS });
  storeAheadMs = state.now - Date.now();
  return state;
}

export interface Polled<Value> {
  /** The latest answer about this subject. It stays while reads fail. */
  value?: Value;
  /** The latest answer about any subject. */
  last?: Value;
  error?: SeckillError;
}

/** Makes every poll read again now. */
export const refresh = (): boolean => dispatchEvent(new Event('refresh'));

/** Reads when `subject` changes, on `refresh`, and each second if it `repeats`. A slow read is repeated less often. */
export function usePoll<Value>(read: () => Promise<Value>, subject: unknown, repeats = true): Polled<Value> {
  const key = JSON.stringify(subject);
  const [answer, setAnswer] = useState<{ key: string; value: Value }>();
  const [failure, setFailure] = useState<{ key: string; error: SeckillError }>();
  useEffect(() => {
    let timer: number | undefined;
    let latest = 0;
    const poll = (): void => {
      clearTimeout(timer);
      const [mine, startedAt] = [++latest, Date.now()];
      void Promise.allSettled([read()]).then(([result]) => {
        // An answer that was overtaken would undo, on the page, what the operator has just done.
        if (mine !== latest) return;
        const error = result.status === 'rejected' ? (result.reason as SeckillError) : undefined;
        if (error?.status === 401) return signOut();
        if (result.status === 'fulfilled') setAnswer({ key, value: result.value });
        setFailure(error && { key, error });
        const waitMs = error ? 0 : Math.min(SLOWEST_POLL_MS, 5 * (Date.now() - startedAt));
        if (repeats) timer = window.setTimeout(poll, Math.max(POLL_MS, waitMs));
      });
    };
    poll();
    addEventListener('refresh', poll);
    return () => {
      latest++;
      clearTimeout(timer);
      removeEventListener('refresh', poll);
    };
  }, [key]);
  return {
    value: answer?.key === key ? answer.value : undefined,
    last: answer?.value,
    error: failure?.key === key ? failure.error : undefined,
  };
}

/** Where the operator is. It is kept in the URL's fragment, so that every page has an address. */
export type Place = Partial<Record<'product' | 'tab' | 'order' | 'search', string>>;

export const addressOf = (place: Place): string => `#${new URLSearchParams(place)}`;
