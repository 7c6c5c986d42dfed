// Makes one product of the rows that share an id.
import { SeckillError, type CreateProductInput } from '../../client/index.js';
import { BODY_LIMIT_BYTES } from '../../server/http/body.js';
import { CreateProductDto } from '../../stock/input/inputs.js';
import { MAX_VARIANTS } from '../../stock/rules/model.js';
import { faultOfCreate } from '../../stock/rules/product-changes.js';
import { createCommand } from '../../stock/input/to-command.js';
import { readDto } from '../../stock/input/read-dto.js';
import { readCell, type CellOptions, type Value } from './cells.js';
import type { Field } from './columns.js';
import { markShownBy } from './numbers.js';
import { CellError, quoted, type Problems } from './problems.js';
import type { Row, Sheet } from './sheet.js';

export interface SheetProduct {
  id: string;
  /** Its first row. */
  row: number;
  input: CreateProductInput;
}

/** These belong to their row. Any other column is a term of the whole product. */
const ROW_FIELDS: Field[] = ['id', 'variant', 'stock', 'price'];
const TOTALS_ROW = /^((grand |sub-?)?totals?|sum)\s*:?$/i;

export function productsOf(sheet: Sheet, options: CellOptions, problems: Problems): SheetProduct[] {
  const decimalMark =
    options.decimalMark ?? markShownBy(sheet.rows.flatMap(({ cells }) => cells.get('price') ?? []));
  const reader = new RowReader(sheet, { ...options, decimalMark }, problems);
  const rowsById = new Map<string, Row[]>();
  for (const row of sheet.rows) {
    const id = reader.read<string>(row, 'id');
    if (!row.cells.has('id'))
      reader.refuse(row, 'id', "is empty. Give every row its product's id, also a variant's row.");
    else if (id === undefined) continue;
    else if (TOTALS_ROW.test(id)) reader.refuse(row, 'id', 'looks like a row of totals. Delete that row.');
    else if (rowsById.has(id)) rowsById.get(id)!.push(row);
    else rowsById.set(id, [row]);
  }
  return [...rowsById].map(([id, rows]) => ({ id, row: rows[0]!.number, input: reader.product(rows) }));
}

class RowReader {
  private refusals = 0;

  constructor(
    private readonly sheet: Sheet,
    private readonly options: CellOptions,
    private readonly problems: Problems,
  ) {}

  /** Undefined for a cell that is empty or refused. */
  read<Read extends Value>(row: Row, field: Field, currency?: string): Read | undefined {
    const text = row.cells.get(field);
    try {
      return text === undefined ? undefined : (readCell(field, text, { ...this.options, currency }) as Read);
    } catch (error) {
      if (!(error instanceof CellError)) throw error;
      return void this.refuse(row, field, error.message);
    }
  }

  refuse(row: Row, field: Field, cause: string): void {
    const text = row.cells.get(field);
    const column = this.sheet.columns.get(field);
    this.refusals++;
    this.problems.add(row.number, column, `${text === undefined ? field : quoted(text)} ${cause}`);
  }

  product(rows: Row[]): CreateProductInput {
    const before = this.refusals;
    const terms = this.terms(rows);
    const input = { ...terms, ...this.units(rows, terms.currency ?? undefined) };
    // Cells that were refused would show up again here, as missing.
    if (this.refusals === before) this.checkTogether(rows, input);
    if (this.refusals === before) this.checkAsTheServiceWill(rows[0]!, input);
    return input;
  }

  /** A term may stand on any of the product's rows, and those that give it must agree. */
  private terms(rows: Row[]): CreateProductInput {
    const terms: Record<string, Value> = {};
    const metadata = new Map<string, string>();
    for (const field of this.sheet.columns.keys()) {
      if (ROW_FIELDS.includes(field)) continue;
      let first: { value: Value; row: Row } | undefined;
      for (const row of rows) {
        const value = this.read(row, field);
        if (value === undefined) continue;
        first ??= { value, row };
        if (value !== first.value) {
          this.refuse(
            row,
            field,
            `differs from row ${first.row.number}. A product has one ${field} for all its variants.`,
          );
        }
      }
      if (first && field.startsWith('metadata.'))
        metadata.set(field.slice('metadata.'.length), String(first.value));
      else if (first) terms[field] = first.value;
    }
    const { requiresClaim: claim, requiresValue: value, requiresUntil: until, ...plain } = terms;
    return {
      ...plain,
      ...((claim ?? value ?? until) !== undefined && { requires: { claim, value, until } }),
      ...(metadata.size > 0 && { metadata: Object.fromEntries(metadata) }),
    } as CreateProductInput;
  }

  /** A row with no variant is the product's own. Beside variants, it gives their cap and their common price. */
  private units(
    rows: Row[],
    currency: string | undefined,
  ): Pick<CreateProductInput, 'stock' | 'price' | 'variants'> {
    const hasVariants = rows.some(({ cells }) => cells.has('variant'));
    const currencyRefused = !currency && rows.some(({ cells }) => cells.has('currency'));
    const rowOf = new Map<string | undefined, Row>();
    const variants: NonNullable<CreateProductInput['variants']> = [];
    let own = {};
    for (const row of rows) {
      const id = this.read<string>(row, 'variant');
      const stock = this.read<number>(row, 'stock');
      const price = currencyRefused ? undefined : this.read<number>(row, 'price', currency);
      if (id === undefined && row.cells.has('variant')) continue;
      if (!row.cells.has('stock') && (id !== undefined || !hasVariants))
        this.refuse(row, 'stock', 'is empty. Write 0 for none.');
      const earlier = rowOf.get(id);
      if (earlier)
        this.refuse(
          row,
          id === undefined ? 'id' : 'variant',
          `is already on row ${earlier.number}. Each row of a product needs a variant of its own.`,
        );
      rowOf.set(id, earlier ?? row);
      if (id === undefined) own = { stock, price };
      else if (variants.push({ id, stock: stock!, price }) === MAX_VARIANTS + 1) {
        this.refuse(row, 'variant', `is one too many. A product can have ${MAX_VARIANTS} variants.`);
      }
    }
    return hasVariants ? { ...own, variants } : own;
  }

  private checkTogether(
    rows: Row[],
    { startsAt, endsAt, draw, requires, price, currency }: CreateProductInput,
  ): void {
    const rowWith = (field: Field): Row => rows.find(({ cells }) => cells.has(field)) ?? rows[0]!;
    if (startsAt && endsAt && endsAt <= startsAt)
      this.refuse(rowWith('endsAt'), 'endsAt', 'must be after startsAt.');
    if (draw && !startsAt)
      this.refuse(rowWith('draw'), 'startsAt', 'is needed for a draw, which is made at that time.');
    if (requires && requires.claim === undefined)
      this.refuse(rows[0]!, 'requiresClaim', 'is needed with the other requires columns.');
    if (requires && requires.value === undefined)
      this.refuse(rows[0]!, 'requiresValue', 'is needed with the other requires columns.');
    if (price !== undefined || !currency) return;
    const variantRows = rows.filter(({ cells }) => cells.has('variant'));
    for (const row of variantRows.length > 0 ? variantRows : rows) {
      if (!row.cells.has('price'))
        this.refuse(row, 'price', 'is empty, while the product has a currency. Write 0 if it is free.');
    }
  }

  /** The service's own checks, so that no product is refused after others have been made. */
  private checkAsTheServiceWill(row: Row, input: CreateProductInput): void {
    try {
      const fault = faultOfCreate(createCommand(readDto(CreateProductDto, input)));
      if (fault) this.problems.add(row.number, undefined, fault.detail);
    } catch (error) {
      if (!(error instanceof SeckillError)) throw error;
      this.problems.add(row.number, undefined, error.message);
    }
    if (Buffer.byteLength(JSON.stringify(input)) > BODY_LIMIT_BYTES) {
      this.refuse(
        row,
        'id',
        `needs a request of over ${BODY_LIMIT_BYTES} bytes. Give its variants shorter ids.`,
      );
    }
  }
}
