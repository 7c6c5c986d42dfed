/** A broken promise. */
export interface Finding {
  kind: 'lost' | 'oversold' | 'duplicated' | 'other';
  /** Units if oversold; else orders, restocks or answers. */
  count: number;
  /** When it showed in the history, or Infinity if only in the final books. */
  at: number;
  text: string;
}

export function finding(kind: Finding['kind'], at: number, text: string, count = 1): Finding {
  return { kind, count, at, text };
}

export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key) {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
