// What can be asked of a product, and the traits of each command.
import type { GroupChanges, TermChanges, VariantChanges } from '../../contract/events.js';
import type { Attribution } from '../../contract/inputs.js';
import type { Metadata } from '../../contract/terms.js';
import { orderNumber, type Definition, type Instant } from './model.js';
import type { ReadSet } from './read-set.js';

export interface Line {
  variantId: string;
  quantity: number;
}

/** What is bought. `quantity` is the sum of the items, if there are any. Each variant is named once. */
export interface Basket {
  quantity: number;
  items?: Line[];
}

/** Who wants to buy or enter, as far as the rules care. */
export interface Applicant extends Attribution {
  claims?: Record<string, unknown>;
  /** Set for a caller with no token: which products it may buy. See `needsToken`. */
  withoutToken?: 'plain' | 'any';
}

export interface Buy extends Applicant, Basket {
  type: 'buy';
  /** A storefront's form may have a variantId for its own purposes. This says why it could not be read, if so. */
  formVariant?: { fault?: string };
  buyerId: string | null;
  maxAmount?: number;
  metadata?: Metadata;
  override?: boolean;
  key?: string;
  /** Random text for the order's id, drawn by the caller so that the rules stay pure. */
  nonce: string;
}

export type Enter = Applicant & {
  type: 'enter';
  buyerId: string;
  variantId: string | null;
  quantity: number;
  maxAmount?: number;
};
export type Withdraw = { type: 'withdraw'; buyerId: string; byBuyer?: boolean };

/** With no `quantity`, `items` or `amount`, it refunds all that is left. */
export type Refund = Partial<Basket> & {
  type: 'refund';
  orderId: string;
  amount?: number;
  reference?: string;
  restock?: boolean;
  expect?: object;
  key?: string;
};
export type Confirm = {
  type: 'confirm';
  orderId: string;
  reference: string | null;
  amount?: number;
  evenIfExpired?: boolean;
  override?: boolean;
};
/** With `onlyFor`, another buyer's order counts as unknown. */
export type Cancel = { type: 'cancel'; orderId: string; onlyFor?: string };
export type Extend = { type: 'extend'; orderId: string; expiresAt: Instant };
export type OrderCommand = (Confirm | Cancel | Extend | Refund) & Attribution;

/** `seed` is random text, which a draw needs. */
export type Create = { type: 'create'; definition: Definition; seed?: string; reopen?: boolean };
export type Update = {
  type: 'update';
  terms: TermChanges<Instant>;
  variants?: VariantChanges<Instant>[];
  groups?: GroupChanges<Instant>[];
  waitingList?: boolean;
  expect?: object;
};
export type SetVariant = { type: 'setVariant'; variantId: string; price?: number | null };
export type Restock = { type: 'restock'; delta: number; variantId?: string; key?: string };
export type SetStock = {
  type: 'setStock';
  total?: number;
  variants?: { id: string; total: number }[];
  sequence?: number;
};
export type Erase = { type: 'erase'; force: boolean; ifLastEvent?: string };
export type ProductCommand = (Create | Update | SetVariant | Restock | SetStock) & Attribution;

export type Block = { type: 'block'; buyerIds: string[] };
export type Unblock = { type: 'unblock'; buyerId: string };
/** Cancels blocked buyers' holds. `finished` has those who then have none, each with the time of their block. */
export type CancelBlocked = {
  type: 'cancelBlocked';
  orderNumbers: number[];
  finished: [buyerId: string, blockedAt: Instant][];
};

/** Asks for turns until no lapsed hold is left and the waiting list has been served. */
export type Sweep = { type: 'sweep' };
/** The shop's receiver has accepted the webhooks of these winners' holds. */
export type Announce = { type: 'announce'; orderNumbers: number[] };
/** What the events after `after`, up to `upTo`, say of orders. */
export type BackfillOrders = {
  type: 'backfill';
  after: number;
  upTo: number;
  found: { orderNumber: number; event: number; refundedAt?: Instant }[];
};

export type Command = Attribution &
  (
    | (Buy | Enter | Withdraw | OrderCommand | ProductCommand | Erase)
    | (Block | Unblock | CancelBlocked | Sweep | Announce | BackfillOrders)
  );

interface Traits<C extends Command> {
  /** Who may send it over HTTP, beside an admin. The service alone sends those that are open to `nobody`. */
  openTo: 'customers' | 'entrants' | 'buyers' | 'support' | 'shop' | 'nobody';
  /** The shop's lane goes ahead of the buyers'. Whatever a buyer can cause belongs in theirs. */
  lane: 'buyers' | 'shop' | ((command: C) => 'buyers' | 'shop');
  /** How many purchases' room it takes in a batch. */
  weight: number;
  /** What its idempotency key is stored under, or null if it has none. No id has a line break, so no two scopes meet. */
  keyScope: 'key' extends keyof C ? (command: C) => string : null;
  /** The store adds what follows from this, such as an order's buyer and variants. */
  reads: (command: C) => Partial<ReadSet>;
}

const ON_ORDER = {
  openTo: 'support',
  lane: 'shop',
  weight: 1,
  keyScope: null,
  reads: ({ orderId }: OrderCommand) => ({ orderNumbers: [orderNumber(orderId)] }),
} as const;
/** These answer with the product and all its variants. */
const ON_PRODUCT = {
  openTo: 'shop',
  lane: 'shop',
  weight: 50,
  keyScope: null,
  reads: () => ({ allVariants: true }) as const,
} as const;
const IN_BULK = { openTo: 'nobody', lane: 'shop', weight: 500, keyScope: null } as const;

export const TRAITS = {
  buy: {
    openTo: 'customers',
    lane: 'buyers',
    weight: 1,
    // Anyone can name any buyer without a token, so such callers share no key with the shop or a verified buyer.
    keyScope: ({ withoutToken, buyerId }) => `${withoutToken ? 'open' : 'buy'}\n${buyerId ?? ''}`,
    reads: ({ buyerId, items }) => ({
      buyerIds: buyerId === null ? undefined : [buyerId],
      variantIds: items?.map(({ variantId }) => variantId),
    }),
  },
  enter: {
    openTo: 'entrants',
    lane: 'buyers',
    weight: 1,
    keyScope: null,
    reads: ({ buyerId, variantId }) => ({
      buyerIds: [buyerId],
      entrantIds: [buyerId],
      variantIds: variantId === null ? undefined : [variantId],
    }),
  },
  withdraw: {
    openTo: 'entrants',
    lane: 'buyers',
    weight: 1,
    keyScope: null,
    reads: ({ buyerId }) => ({ buyerIds: [buyerId], entrantIds: [buyerId] }),
  },
  confirm: ON_ORDER,
  extend: ON_ORDER,
  cancel: {
    ...ON_ORDER,
    openTo: 'buyers',
    lane: ({ onlyFor }) => (onlyFor === undefined ? 'shop' : 'buyers'),
  },
  refund: { ...ON_ORDER, keyScope: ({ orderId }) => `refund\n${orderId}` },
  create: ON_PRODUCT,
  update: ON_PRODUCT,
  setVariant: ON_PRODUCT,
  setStock: ON_PRODUCT,
  restock: { ...ON_PRODUCT, keyScope: () => 'restock' },
  erase: { ...ON_PRODUCT, reads: () => ({}) },
  block: { ...IN_BULK, openTo: 'support', reads: ({ buyerIds }) => ({ buyerIds, entrantIds: buyerIds }) },
  unblock: { ...ON_ORDER, reads: ({ buyerId }) => ({ buyerIds: [buyerId] }) },
  cancelBlocked: {
    ...IN_BULK,
    reads: ({ orderNumbers, finished }) => ({ orderNumbers, buyerIds: finished.map(([buyerId]) => buyerId) }),
  },
  // Reading a lapsed hold asks for a sweep, so a buyer can cause one.
  sweep: { openTo: 'nobody', lane: 'buyers', weight: 1, keyScope: null, reads: () => ({}) },
  announce: { ...IN_BULK, reads: ({ orderNumbers }) => ({ orderNumbers }) },
  backfill: {
    ...IN_BULK,
    reads: ({ found }) => ({ orderNumbers: found.map(({ orderNumber }) => orderNumber) }),
  },
} as const satisfies { [Type in Command['type']]: Traits<Command & { type: Type }> };

export function traitsOf(command: Command): Traits<Command & { key?: string }> {
  return TRAITS[command.type] as Traits<Command & { key?: string }>;
}

/** A command's idempotency key within its product. */
export function scopedKey(command: Command & { key?: string }): string | undefined {
  return command.key === undefined ? undefined : `${traitsOf(command).keyScope(command)}\n${command.key}`;
}

export function laneOf(command: Command): 'buyers' | 'shop' {
  const { lane } = traitsOf(command);
  return typeof lane === 'string' ? lane : lane(command);
}
