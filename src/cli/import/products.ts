// Makes one product of the rows that share an id, or with `--into`, one group or variant.
import { LEVEL_TERMS } from '../../contract/terms.js';
import { readCell, type CellOptions, type Value } from './cells.js';
import { termOf, type Field } from './columns.js';
import type { ImportOptions } from './command.js';
import { groupKey, PRODUCT, variantKey, type Levels, type Values } from './levels.js';
import { markShownBy } from './numbers.js';
import type { Row, Sheet } from './sheet.js';

export type SheetProduct = { id: string; row?: number; levels: Levels };
type ReadRow = Row & { values: Values };

const TOTALS_TITLE = /^((grand |sub-?)?totals?|sum)\s*:?$/i;
const isLevelTerm = (field: Field): boolean => termOf(field) in LEVEL_TERMS;

/** Throws with every problem of the sheet. `campaign` is the stored product that `--into` names. */
export function productsOf(sheet: Sheet, options: ImportOptions, campaign?: Levels): SheetProduct[] {
  const rows = rowsForSale(sheet, options).map((row): ReadRow => ({ ...row, values: {} }));
  const rowsById = new Map<string, ReadRow[]>();
  for (const row of rows) {
    const { id } = row.cells;
    if (!id) sheet.refuse(row, 'id', "is empty. Give every row its product's id, also a variant's row.");
    else if (!rowsById.get(id)?.push(row)) rowsById.set(id, [row]);
  }
  const shown = { mark: markShownBy(rows.flatMap(({ cells }) => cells.price ?? [])) };
  const reader = new ProductReader(sheet, { ...options, shown, times: {} }, campaign);
  const products = campaign
    ? [{ id: options.into!, levels: reader.read([...rowsById.values()]) }]
    : [...rowsById].map(([id, own]) => ({ id, row: own[0]!.number, levels: reader.read([own]) }));
  for (const row of rows) {
    if (TOTALS_TITLE.test(row.cells.id ?? '') || (row === rows.at(-1) && addsUp(row, rows.slice(0, -1))))
      sheet.refuse(row, 'id', 'looks like a row of totals. Delete it, or move it up if it is for sale.');
  }
  sheet.throwProblems();
  if (rows.length === 0) throw new Error('The sheet has a header, and no rows under it.');
  return products;
}

/** In another system's export, a row with neither stock nor price is an image or a parent, and no variant. */
function rowsForSale({ rows, fields }: Sheet, { ignoreUnknown }: ImportOptions): Row[] {
  const unsold = rows.filter(({ cells }) => !cells.stock && !cells.price);
  if (!ignoreUnknown || !fields.includes('stock') || unsold.length === 0) return rows;
  console.log(`These rows have neither stock nor price: ${unsold.map(({ number }) => number).join(', ')}.`);
  for (const { cells } of unsold) cells.variant = cells.sku = undefined;
  const sold = new Set(rows.filter(({ cells }) => cells.stock ?? cells.price).map(({ cells }) => cells.id));
  return rows.filter(({ cells }) => sold.has(cells.id));
}

/** Arithmetic tells a total in any language. Its price may be the sum of the prices, or the stock's value. */
function addsUp({ cells, values: { stock, price } }: ReadRow, above: ReadRow[]): boolean {
  const sum = (term: (values: Values) => unknown): number =>
    above.reduce((total, { values }) => total + (Number(term(values)) || 0), 0);
  const prices = [sum((one) => one.price), sum((one) => Number(one.price) * Number(one.stock))];
  if (above.length < 2 || cells.variant || above.some((row) => row.cells.id === cells.id)) return false;
  return !!stock && stock === sum((one) => one.stock) && (!price || prices.includes(price as number));
}

class ProductReader {
  private readonly terms: Field[];
  private readonly rowOfVariant = new Map<string, number>();

  constructor(
    private readonly sheet: Sheet,
    private readonly options: CellOptions,
    private readonly campaign?: Levels,
  ) {
    this.terms = sheet.fields.filter((field) => !['id', 'variant', 'sku', 'stock'].includes(field));
  }

  /** One product, from the rows of each of its ids. */
  read(rowsOfIds: ReadRow[][]): Levels {
    const rows = rowsOfIds.flat();
    const priced = rows.find(({ cells }) => cells.currency);
    for (const row of rows)
      for (const field of this.sheet.fields) if (field !== 'price') this.readCell(row, field);
    // After a refused currency, each of its prices would be refused too.
    const currency = priced?.values.currency as string | undefined;
    if (currency || !priced) for (const row of rows) this.readCell(row, 'price', currency);

    const product: Values = {};
    for (const field of this.terms) if (!isLevelTerm(field)) product[field] = this.agreed(rows, field);
    // Such a term beside only some of a campaign's items was meant for those alone.
    for (const field of Object.keys(product).filter(
      (name) => product[name] && !/^(currency|public)/.test(name),
    )) {
      const lacking = rowsOfIds.find((own) => !own.some(({ cells }) => cells[field]));
      if (lacking)
        this.sheet.refuse(lacking[0]!, field, 'is empty, and a campaign has one for all its items.');
    }
    const levels: Levels = new Map([[PRODUCT, product]]);
    for (const own of rowsOfIds) this.addLevels(levels, own);
    return levels;
  }

  private readCell(row: ReadRow, field: Field, currency?: string): void {
    try {
      if (row.cells[field])
        row.values[field] = readCell(field, row.cells[field], { ...this.options, currency });
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      this.sheet.refuse(row, field, error.message);
    }
  }

  /** The rows of one id are its variants, and its own row, which has what they share. */
  private addLevels(levels: Levels, rows: ReadRow[]): void {
    const { sheet, campaign, options } = this;
    const id = rows[0]!.cells.id!;
    const sized = rows.filter(({ cells }) => cells.variant ?? cells.sku);
    const hasSizes = sized.length > 1 || !!sized[0]?.cells.variant || !!campaign?.has(groupKey(id));
    const sizes = hasSizes ? sized : [];
    const ownRows = rows.filter((row) => !sizes.includes(row));
    const [own = ownRows[0], second] = ownRows.filter(({ cells }) => cells.stock ?? cells.price);
    if (second)
      sheet.refuse(second, 'id', `is already on row ${own!.number}, and needs a variant of its own.`);
    const cap = campaign ? 'a cap on a group, which has none' : 'a cap on all sizes';
    if (hasSizes && own?.cells.stock && (campaign || own.values.stock === 0))
      sheet.refuse(own, 'stock', `would be ${cap}. Empty the cell.`);

    const shared = campaign
      ? { id }
      : Object.assign(levels.get(PRODUCT)!, { stock: own?.values.stock ?? null });
    // A term on one row is that of them all, but an empty price or pause says nothing of the other rows.
    const staysOnRow = (field: Field): boolean => {
      const differs = new Set(rows.flatMap(({ values }) => values[field] ?? [])).size > 1;
      return field === 'price' || field === 'paused' || (differs && (!!campaign || field.includes('.')));
    };
    const terms = this.terms.filter(isLevelTerm).map((field) => [field, staysOnRow(field)] as const);
    for (const [field, stays] of terms)
      Object.assign(shared, { [field]: this.agreed(stays ? ownRows : rows, field) });
    if (campaign && hasSizes) levels.set(groupKey(id), shared);

    for (const row of hasSizes ? sizes : [own!]) {
      const { variant, sku, stock, price, currency } = row.cells;
      if (!stock && !options.update) sheet.refuse(row, 'stock', 'is empty. Write 0 for none.');
      const needsPrice = sheet.fields.includes('price') || !(campaign ?? options.update);
      if (needsPrice && (currency ?? levels.get(PRODUCT)!.currency) && !price && !own?.cells.price)
        sheet.refuse(row, 'price', 'is empty, while the product has a currency. Write 0 if it is free.');
      if (!hasSizes && !campaign) continue;
      const name = campaign ? (sku ?? (variant ? `${id}-${variant}` : id)) : (variant ?? sku!);
      const earlier = levels.has(variantKey(name)) && this.rowOfVariant.get(name);
      if (earlier)
        sheet.refuse(row, 'id', `has the ${variantKey(name)}, which is already on row ${earlier}.`);
      this.rowOfVariant.set(name, row.number);
      const values: Values = { id: name, stock: row.values.stock ?? null };
      if (hasSizes) values.group = campaign ? id : null;
      for (const [field, stays] of terms) values[field] = stays ? (row.values[field] ?? null) : null;
      levels.set(variantKey(name), hasSizes ? values : { ...values, ...shared, id: name });
    }
  }

  private agreed(rows: ReadRow[], field: Field): Value | null {
    const [first, ...others] = rows.filter(({ values }) => field in values);
    const odd = others.find(({ values }) => String(values[field]) !== String(first!.values[field]));
    if (odd) this.sheet.refuse(odd, field, `differs from row ${first!.number}, and both share one ${field}.`);
    return first?.values[field] ?? null;
  }
}
