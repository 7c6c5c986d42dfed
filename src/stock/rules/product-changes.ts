// Makes a product, changes its terms, variants and groups, and deletes it.
import type { ChangesByType, GroupChanges, VariantChanges } from '../../contract/events.js';
import { mapTerms } from '../../contract/terms.js';
import { productView } from '../views.js';
import type { Create, Erase, SetVariant, Update } from './commands.js';
import { changedMeanwhile, definitionDigest, differences } from './compare.js';
import { queueName, type Draft } from './draft.js';
import type { Counters, Group, Instant, Product, Variant, WaitingList, WholeProduct } from './model.js';
import { DONE, invalid, refuse, type Refusal, type Result } from './results.js';
import { advanceList } from './serving.js';
import { faultOfChange, faultOfTerms } from './term-checks.js';
import { seedHash } from './waiting-list.js';

type Changes = ChangesByType<Instant>['product.updated'];
type Parts = Pick<Changes, 'variants' | 'groups'>;

/** About how much JSON of variants and groups one event carries, so that any receiver takes its webhook. */
const EVENT_CHARACTERS = 50_000;

const EXISTS = refuse(
  'product_exists',
  'The product exists with other terms. Use PATCH or restock to change it.',
);
const DELETED = refuse(
  'product_deleted',
  'A product of this name has sold and was deleted. Choose another name or, to sell this stock anew, add ?reopen=true.',
);
const MADE_WITHOUT_VARIANTS = invalid(
  'The product was made without variants, so its units belong to none. Make a new product.',
);

export function create(draft: Draft, command: Create): Result {
  const { definition, seed, reopen } = command;
  if (draft.product?.definition === definitionDigest(definition)) return show(draft, true);
  const made = newProduct(command, draft.now);
  if ('code' in made) return made;
  if (draft.product) return EXISTS;
  if (draft.state.deleted && !reopen) return DELETED;

  draft.product = draft.state.deleted ? { ...made.product, reopened: true } : made.product;
  store(draft, made);
  const [first, ...rest] = inPieces(definition);
  const stock = definition.variants && !definition.capped ? stockOf(first!.variants) : definition.stock;
  const variants = definition.variants && (first!.variants ?? []);
  const changes = { ...definition, stock, variants, groups: first!.groups, seedHash: seed && seedHash(seed) };
  draft.emit({ type: 'product.created', changes });
  for (const changes of rest) draft.emit({ type: 'product.updated', changes });
  advanceList(draft, draft.product);
  return show(draft, false);
}

/** Why `create` would refuse this command for a new name. */
export function faultOfCreate(command: Create, now: Instant = 0): Refusal | undefined {
  const made = newProduct(command, now);
  return 'code' in made ? made : undefined;
}

export function update(draft: Draft, product: Product, command: Update | SetVariant): Result {
  const before = draft.whole();
  const wanted = command.type === 'update' ? command : asUpdate(draft, command);
  const changes = changesOf(before, wanted);
  if ('code' in changes) return changes;
  if (Object.values(changes).every((value) => value === undefined)) return show(draft, true);
  const after = withChanges(before, changes);
  const refusal =
    (wanted.expect && changedMeanwhile(productView('', before, draft.now), wanted.expect)) ??
    faultOfTerms(after) ??
    faultOfChange(before, after, wanted, draft.now);
  if (refusal) return refusal;

  Object.assign(product, after.product);
  store(draft, after);
  reconsiderEntries(draft, after, changes);
  if (command.type === 'setVariant') {
    draft.emit({
      type: 'product.updated',
      changes: { variant: { id: command.variantId, price: command.price ?? null } },
    });
  } else {
    inPieces(changes).forEach((parts, i) =>
      draft.emit({ type: 'product.updated', changes: i > 0 ? parts : { ...changes, ...parts } }),
    );
  }
  advanceList(draft, product);
  return show(draft, false);
}

export function erase(draft: Draft, { force, ifLastEvent }: Erase): Result {
  const { orderCount, waitingList } = draft.product ?? {};
  const { damaged, eventCount, lastEventId, delivered = Infinity } = draft.state;
  if (ifLastEvent !== undefined && ifLastEvent !== lastEventId)
    return refuse('changed_meanwhile', 'That is no longer its last event, so the product was not deleted.');
  if (!force && orderCount !== 0)
    return refuse('product_in_use', 'The product has orders. Add ?force=true to erase them with it.');
  if (!force && waitingList?.waiting)
    return refuse('product_in_use', 'The product has entries. Add ?force=true to erase them with it.');
  if (!damaged && orderCount !== 0 && delivered < eventCount) {
    return refuse(
      'webhooks_pending',
      'Some of its webhooks have not been delivered, and would be lost. Try again once they are, or skip them with ' +
        'PUT /products/:id/webhook-cursor.',
    );
  }
  draft.erased = true;
  return DONE;
}

export function show(draft: Draft, repeated: boolean): Result {
  return { kind: 'product', ...draft.whole(), now: draft.now, repeated };
}

function newProduct({ definition, seed }: Create, now: Instant): WholeProduct | Refusal {
  const { stock, variants, capped, draw, waitingList, rehearsal } = definition;
  if (!variants && definition.groups) return invalid('groups needs variants, which may be an empty list.');
  const product: Product = {
    ...countersOf(variants && !capped ? 0 : stock),
    orderCount: 0,
    keyCount: 0,
    definition: definitionDigest(definition),
    ...(variants && { variantCount: 0, variantsAvailable: 0, capped }),
  };
  if (rehearsal) product.rehearsal = true;
  if (draw || waitingList) product.waitingList = newList(seed);
  const made = withChanges({ product, variants: [], groups: [] }, definition);
  const { startsAt, endsAt } = made.product;
  if (startsAt !== undefined && (endsAt ?? Infinity) <= startsAt)
    return invalid('endsAt must be after startsAt.');
  if (draw && (startsAt ?? Infinity) <= now)
    return invalid('A draw needs a startsAt in the future, or it would be made at once, with no entries.');
  return faultOfTerms(made) ?? made;
}

function newList(seed?: string): WaitingList {
  return {
    closed: false,
    entryCount: 0,
    waiting: 0,
    draw: seed === undefined ? undefined : { seed, made: false },
  };
}

function asUpdate(draft: Draft, { variantId: id, price }: SetVariant): Update {
  return { type: 'update', terms: {}, variants: [{ id, price, stock: draft.variant(id) ? undefined : 0 }] };
}

/** What the command would really change. */
function changesOf({ product, variants, groups }: WholeProduct, command: Update): Changes | Refusal {
  if (product.variantCount === undefined && (command.variants?.length || command.groups?.length))
    return MADE_WITHOUT_VARIANTS;
  if (command.waitingList === false && product.waitingList)
    return invalid('A waiting list cannot be taken away. End the sale to close it.');
  const byId = new Map(variants.map((variant) => [variant.id, variant]));
  for (const { id, stock, group } of command.variants ?? []) {
    const [stored, name] = [byId.get(id), JSON.stringify(id)];
    // Without this, a misspelt id would make a variant, and leave the one that was meant as it is.
    if (!stored && stock === undefined)
      return refuse('unknown_variant', `There is no variant ${name}. To add it, give its stock.`, {
        variantId: id,
      });
    if (stored && (stock ?? stored.firstStock) !== stored.firstStock)
      return invalid(
        `Variant ${name} was made with a stock of ${stored.firstStock}. Restock it, or set its total.`,
      );
    if (stored && (group ?? stored.group) !== stored.group)
      return invalid(`Variant ${name} cannot move to another group. Add a new variant.`);
  }
  return {
    ...differences(product, command.terms),
    variants: changedParts(variants, command.variants),
    groups: changedParts(groups, command.groups),
    waitingList: (command.waitingList && !product.waitingList) || undefined,
  };
}

function changedParts<Part extends GroupChanges<Instant>>(
  stored: Group[],
  wanted: Part[] = [],
): Part[] | undefined {
  const byId = new Map(stored.map((part) => [part.id, part]));
  const changed = wanted.flatMap((part) => {
    if (!byId.has(part.id)) return part;
    const terms = differences(byId.get(part.id)!, mapTerms(part, Number));
    return Object.keys(terms).length > 0 ? ({ id: part.id, ...terms } as Part) : [];
  });
  return changed.length > 0 ? changed : undefined;
}

function withChanges(whole: WholeProduct, changes: Changes): WholeProduct {
  const product = withTerms(whole.product, changes);
  const groups = withParts(whole.groups, changes.groups, ({ id }, position) => ({ id, position }));
  const variants = withParts<Variant>(
    whole.variants,
    changes.variants,
    ({ id, group, stock = 0 }, position) => {
      product.variantCount!++;
      product.variantsAvailable! += stock;
      if (!product.capped) product.total += stock;
      if (!product.capped) product.available += stock;
      return { id, position, group, firstStock: stock, ...countersOf(stock) };
    },
  );
  if (changes.waitingList) product.waitingList ??= newList();
  return { product, variants, groups };
}

function withParts<Part extends Group>(
  stored: Part[],
  changes: VariantChanges<Instant>[] = [],
  make: (change: VariantChanges<Instant>, position: number) => Part,
): Part[] {
  const byId = new Map(stored.map((part) => [part.id, part]));
  for (const change of changes)
    byId.set(change.id, withTerms(byId.get(change.id) ?? make(change, byId.size), change));
  return [...byId.values()];
}

/** A term that is cleared, or a flag that is false, is stored as no term. */
function withTerms<Level extends object>(level: Level, changes: Changes): Level {
  const terms = Object.entries(mapTerms(changes, Number));
  const stored = terms.map(
    ([name, value]) => [name, value === null || value === false ? undefined : value] as const,
  );
  return { ...level, ...Object.fromEntries(stored) };
}

/** Only the variants and groups that changed are written. */
function store(draft: Draft, { variants, groups }: WholeProduct): void {
  for (const variant of variants)
    if (variant !== draft.variant(variant.id)) draft.variants.set(variant.id, variant);
  for (const group of groups) if (group !== draft.group(group.id)) draft.groups.set(group.id, group);
}

/** Another limit or price may let in an entry that was passed over, so serving starts again where one applies. */
function reconsiderEntries(draft: Draft, { product, variants }: WholeProduct, changes: Changes): void {
  const matters = (terms: Changes): boolean => terms.perBuyerLimit !== undefined || terms.price !== undefined;
  const [variantIds, groupIds] = [changes.variants, changes.groups].map(
    (parts) => new Set<unknown>(parts?.filter(matters).map(({ id }) => id)),
  );
  const affected = variants.filter(
    ({ id, group }) => matters(changes) || variantIds!.has(id) || groupIds!.has(group),
  );
  for (const id of [
    ...affected.map(({ id }) => id),
    ...(matters(changes) && product.waitingList ? [null] : []),
  ]) {
    const { queues } = draft.listPart(id)!;
    for (const { quantity } of queues ?? []) draft.movedBack.delete(queueName({ variantId: id, quantity }));
    if (queues) draft.changeListPart(id, { queues: queues.map((queue) => ({ ...queue, from: '' })) });
  }
}

/** The groups and then the variants, for one event or more. */
function inPieces(all: Parts): Parts[] {
  const pieces: Parts[] = [{ groups: undefined, variants: undefined }];
  let characters = 0;
  for (const name of ['groups', 'variants'] as const) {
    for (const part of all[name] ?? []) {
      const { length } = JSON.stringify(part);
      if (characters + length > EVENT_CHARACTERS) {
        pieces.push({});
        characters = 0;
      }
      characters += length;
      (pieces.at(-1)![name] ??= []).push(part);
    }
  }
  return pieces;
}

function stockOf(variants: VariantChanges<Instant>[] = []): number {
  return variants.reduce((sum, { stock = 0 }) => sum + stock, 0);
}

function countersOf(stock: number): Counters {
  return { total: stock, available: stock, held: 0, sold: 0 };
}
