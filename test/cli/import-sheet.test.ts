import { jest } from '@jest/globals';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { ImportOptions } from '../../src/cli/import/command.js';
import { applied, requestOf } from '../../src/cli/import/levels.js';
import { productsOf } from '../../src/cli/import/products.js';
import { readSheet } from '../../src/cli/import/sheet.js';
import { TERMS } from '../../src/contract/terms.js';
import { scratchFolder } from '../support/seckill-command.js';

const folder = scratchFolder();
afterAll(() => rmSync(folder, { recursive: true }));

const log = jest.spyOn(console, 'log').mockImplementation(() => undefined);

/** The request that each of the sheet's products would be made with. */
async function read(sheet: string | Buffer, options: ImportOptions = {}) {
  const file = join(folder, 'sheet.csv');
  writeFileSync(file, sheet);
  const products = productsOf(await readSheet(file, options), options, options.into ? new Map() : undefined);
  const mode = { into: !!options.into };
  return Object.fromEntries(
    products.map(({ id, levels }) => [id, requestOf(applied(levels, new Map(), mode))]),
  );
}

const CLEAN =
  'id,variant,stock,price,currency,perBuyerLimit\nshoe,42,1200,99.50,EUR,1\nshoe,43,5,1299.00,EUR,1\n茶,,7,,,\n';
const PRODUCTS = {
  shoe: {
    currency: 'EUR',
    perBuyerLimit: 1,
    variants: [
      { id: '42', stock: 1200, price: 9950 },
      { id: '43', stock: 5, price: 129900 },
    ],
  },
  茶: { stock: 7 },
};

test.each<[string, string | Buffer]>([
  ['nothing odd', CLEAN],
  ['a byte order mark and CRLF', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ["Excel's Unicode text", Buffer.from(`\uFEFF${CLEAN.replaceAll(',', '\t')}`, 'utf16le')],
  [
    'semicolons and decimal commas',
    `sep=;\n${CLEAN.replaceAll(',', ';').replaceAll('.', ',').replace('1299', '1.299').replace('1200', '1.200')}`,
  ],
  [
    'a title, empty rows and empty columns',
    `Spring "drop", 2027\nStock\n\n${CLEAN.replace(/^/gm, ',').replaceAll('\n', ',,\n,,,\n')}`,
  ],
  ['other titles', CLEAN.replace(/.*/, 'Product ID, SIZE ,Qty,Unit price,Currency,per_buyer_limit')],
  [
    'formatted cells',
    CLEAN.replace('1200', '"1,200"')
      .replace('99.50', '€99.5')
      .replace('1299.00', ' "1 299.00 EUR" ')
      .replace('42', '="42"')
      .replace(',7,,', ',7.0,N/A,'),
  ],
  [
    'terms on one row only, and rows apart',
    'id,variant,stock,price,currency,limit\nshoe,42,1200,99.5\n茶,,7\nshoe,43,5,1299,ｅｕｒ,1',
  ],
])('a sheet with %s gives the same products', async (_, sheet) => {
  expect(await read(sheet)).toEqual(PRODUCTS);
});

test.each<[string, string, number, ImportOptions?]>([
  ['19.99', 'USD', 1999],
  ['¥1,200', 'JPY', 1200, { decimalMark: 'point' }],
  ['1.250', 'KWD', 1250, { decimalMark: 'point' }],
  ['1.250', 'EUR', 125000, { decimalMark: 'comma' }],
  ["1'250.05", 'CHF', 125005],
  ['1,25,000.00', 'INR', 12500000],
  ['90071992547409.91', 'EUR', Number.MAX_SAFE_INTEGER],
])('the price %s in %s is %d', async (price, currency, amount, options = {}) => {
  expect((await read(`id;stock;price;currency\np;1;${price};${currency}`, options)).p!.price).toBe(amount);
});

test.each<[string, ImportOptions?]>([
  ['2027-02-01T19:00:00.000Z'],
  ['2027-02-02 03:00+0800', { timezone: 'America/Lima' }],
  ['2027/2/1 19:00 UTC'],
  ['Monday, February 1st, 2027 at 8:00 PM GMT+1'],
  ['1-Feb-2027 20:00 Europe/Berlin'],
  ['2027年2月2日 03:00', { timezone: 'Asia/Shanghai' }],
  ['2027-02-01 14:00:00-05:00'],
  ['2027-02-01T14:00-05:00'],
  ['2027-02-01 14:00 UTC-05:00'],
  ['Feb 2, 2027 12:30 a.m.', { timezone: '+05:30' }],
  ['01.02.2027 20:00', { timezone: 'Europe/Berlin', dateOrder: 'dmy' }],
  ['2/1/2027 12:00 pm', { timezone: 'America/Denver', dateOrder: 'mdy' }],
])('the time %s is read', async (time, options = {}) => {
  expect((await read(`id;stock;startsAt\np;1;${time}`, options)).p!.startsAt).toBe(
    '2027-02-01T19:00:00.000Z',
  );
});

const BERLIN = { timezone: 'Europe/Berlin' };

test.each<[string | Buffer, RegExp, ImportOptions?]>([
  ['Title\n\nid,stock,startsAt\np,1,2027-01-31 20:00', /^Row 4, column C \(startsAt\): .* has no time zone/],
  ['id,stock,end\np,1,01/02/2027 20:00', /Row 2, column C \(end\).*--date-order/, BERLIN],
  ['id,stock,end\np,1,31/01/27 20:00', /year of four digits/, BERLIN],
  ['id,stock,end\np,1,2027-01-31', /time of day/, BERLIN],
  ['id,stock,end\np,1,2027-02-30 20:00', /not a real date/, BERLIN],
  ['id,stock,end\np,1,2027-10-31 02:30', /comes twice/, BERLIN],
  ['id,stock,end\np,1,2027-01-31 20:00 CST', /must end with an offset/, BERLIN],
  ['id,stock,end\np,1,2027-03-28 02:30', /is skipped/, BERLIN],
  ['id,stock,end\np,1,2027/1/15 下午 8:00', /not a real date/, BERLIN],
  ['id,stock,end\np,1,2027/1/15 8:00 下午', /must end with an offset/, BERLIN],
  ['id,stock,end\np,1,2027-01-31 13:00 AM', /not a real date/, BERLIN],
  ['id,stock,end\np,1,Friday 2027-01-31 20:00', /not a real date/, BERLIN],
  ['id,stock,end\np,1,2099-01-31 20:00-22:00', /could be a range/, BERLIN],
  ['id,stock,end\np,1,2099-01-31 09:00-11:00', /could be a range/, BERLIN],
  ['id,stock,end\np,1,2099-01-31T20:00-22:00', /must end with an offset/, BERLIN],
  ['id,stock,end\np,1,1/15/2027 20:00\nq,1,15/2/2027 20:00', /^Row 3, column C.*its day first/, BERLIN],
  ['id,variant,stock,price,currency\np,,,9,EUR\np,free,5, - ,', /^Row 3, column D.*0 if it is free/],
  ['id,variant,stock\np,, - \np,S,5', /^Row 2, column C.*whole number/],
  ['id,stock,price,currency\np,1,15.000,CLP\nq,1,9.90,USD', /^Row 2, column C.*--decimal-mark/],
  ['id;stock;price;currency\np;1;1,250;KWD\nq;1;9.90;USD', /^Row 2, column C.*--decimal-mark/],
  ['id,stock,price,currency\np,2.000,9.90,USD', /^Row 2, column B.*--decimal-mark/],
  ['id;stock\np;3\nq;5\nSumme;8', /^Row 4.*row of totals/],
  ['id;stock;price;currency\np;3;1;EUR\nq;5;2;EUR\n合计;8;13;EUR', /^Row 4.*row of totals/],
  ['id,variant,stock\ntee,,0\ntee,S,5', /^Row 2, column C.*a cap on all sizes/],
  ['id,currency,price,stock,limit\ntv,USD,1,299.00,5,', /^Row 2, column F.*has no header/],
  ['id,variant,stock\ntee,,9\ntee,S,5', /^Row 2, column C.*a group/, { into: 'c' }],
  ['id,variant,stock\ntee,S,5\ntee-S,,5', /^Row 3.*"tee-S", which is already on row 2/, { into: 'c' }],
  ['id,stock,holdSeconds\np,5,60\nq,5,90', /^Row 3, column C.*differs from row 2/, { into: 'c' }],
  ['id,stock,requiresClaim\np,5,member\nq,5,', /^Row 3, column C.*one for all its items/, { into: 'c' }],
  ['id,stock,€\np,1,9', /unknown: "€"/],
  ['id,stock\np,1', /price is empty/, { currency: 'EUR' }],
  ['id,stock,price\np,1,9', /ISO 4217/, { currency: 'EURO' }],
  ['id,stock\np,1', /--encoding must name/, { encoding: 'ansi' }],
  [Buffer.from('id,stock,metadata.Größe\np,1,S', 'latin1'), /header did not decode.*--encoding/],
  [Buffer.from('id,stock\np,1', 'utf16le'), /header did not decode.*--encoding/],
  [Buffer.from('PK\x03\x04id,stock'), /is a workbook/],
  ['id,stock\np,1.000', /column B.*--decimal-mark/],
  ['id,stock\np,1.5\nq,\nr,-1', /whole number.*\n.*is empty.*\n.*whole number.*\nThe sheet has 3 problems/],
  ['id,stock,limit\np,1,0', /column C.*from 1 to/],
  ['id,stock,price,currency\np,1,12,50,EUR', /Row 2, column E: this cell has no header/],
  ['id,stock,price,currency\np,1,9.5,JPY', /more than the 0 decimals/],
  ['id,stock,price,currency\np,1,$9,EUR', /not that of EUR/],
  ['id,stock,price,currency\np,1,90071992547409.92,EUR', /too large/],
  ['id,stock,price,currency\np,1,1.30E+03,EUR', /scientific notation/],
  ['id,stock,price,currency\np,1,n/a,EUR', /column C.*price is empty/],
  ['id,stock,price\np,1,9', /needs a currency/],
  ['id,stock,limt\np,1,1', /Row 1, column C \(limt\).*--ignore "limt"/],
  ['id,stock,qty\np,1,2', /already gives the stock/],
  ['id,variant,stock\np,S,1\n,M,1', /Row 3, column A.*is empty/],
  ['id,variant,stock\np,S,1\np,S,2', /Row 3.*already on row 2/],
  ['id,variant,stock,limit\np,S,1,1\np,M,2,2', /Row 3, column D.*differs from row 2/],
  ['id,variant,stock,price,currency\np,S,1,9,EUR\np,M,2,,', /Row 3, column D.*is empty/],
  ['id,stock\np,1\nTotal,1', /row of totals/],
  ['id,stock\n4.00638E+12,1', /spreadsheet has rounded/],
  ['id,stock\np,1\n"q,1\nr,1', /Row 3: a quotation mark/],
  [Buffer.from('id,stock\ncafé,1', 'latin1'), /Row 2, column A.*CSV UTF-8/],
  ['p,1', /header with the columns id and stock/],
])('%j is refused with its cause', async (sheet, cause, options = {}) => {
  await expect(read(sheet, options)).rejects.toThrow(cause);
});

test('it takes 10,000 rows, and no more', async () => {
  const sheet = `id,stock\n${Array.from({ length: 10_000 }, (_, i) => `p${i},1\n`).join('')}`;
  expect(Object.keys(await read(sheet))).toHaveLength(10_000);
  await expect(read(`${sheet}last,1`)).rejects.toThrow('over 10,000 rows');
});

test.each([
  ['one line of commas', ','.repeat(16e6), /No row is a header/],
  ['a row of commas', `id,stock\n${','.repeat(16e6)}`, /Row 2: .*over 1 MB/],
  ['millions of blank rows', `id,stock\n${'\n'.repeat(16e6)}p,1`, /over 10,000 rows/],
  ['millions of ragged rows', `id,stock\n${'p\n'.repeat(8e6)}`, /over 10,000 rows/],
])('%s is refused', async (_, sheet, cause) => {
  await expect(read(sheet)).rejects.toThrow(cause);
});

test('the bytes are decoded before they are split into cells', async () => {
  const text = Buffer.from('\uFEFFid\tvariant\tstock\n上衣\t三\t5\n', 'utf16le');
  for (const bytes of [text, Buffer.from(text).swap16()])
    expect(await read(bytes)).toEqual({ 上衣: { variants: [{ id: '三', stock: 5 }] } });
  const western = Buffer.from('id,stock,metadata.Größe\ncafé,1,groß', 'latin1');
  expect(await read(western, { encoding: 'windows-1252' })).toEqual({
    café: { stock: 1, metadata: { Größe: 'groß' } },
  });
});

test('a last row that has the sum by chance is for sale if it has a price of its own, or is a cap', async () => {
  expect(await read('id,stock,price\np,5,1\nq,5,2\nr,10,7', { currency: 'EUR' })).toHaveProperty(
    'r.stock',
    10,
  );
  expect(await read('id,variant,stock\np,S,5\np,M,5\np,,10')).toHaveProperty('p.stock', 10);
});

test('a price that all sizes share goes on the product, and so does no price that none of them uses', async () => {
  const sheet = 'id,variant,stock,price\np,S,1,49\np,M,1,49\nq,,,10\nq,S,1,20\nq,M,1,30';
  expect(await read(sheet, { currency: 'JPY' })).toEqual({
    p: {
      currency: 'JPY',
      price: 49,
      variants: [
        { id: 'S', stock: 1 },
        { id: 'M', stock: 1 },
      ],
    },
    q: {
      currency: 'JPY',
      variants: [
        { id: 'S', stock: 1, price: 20 },
        { id: 'M', stock: 1, price: 30 },
      ],
    },
  });
});

test('every term has a column', async () => {
  const cells = { whole: '5', time: '2099-01-01 20:00Z', flag: 'yes', currency: 'JPY', names: 'a; b' };
  const terms = Object.entries(TERMS).filter(([, { kind }]) => kind in cells);
  const row = terms.map(([, { kind }]) => cells[kind as keyof typeof cells]);
  const titles = `id,stock,metadata.a,requiresClaim,requiresValue,${terms.map(([name]) => name).join()}`;
  const { p } = await read(`${titles}\np,1,A,tier,gold,${row.join()}`);
  expect(Object.keys(p!).sort()).toEqual([...Object.keys(TERMS), 'stock'].sort());
  expect(p!.publicMetadata).toEqual(['a', 'b']);
});

test('in a campaign, what the rows of an id agree on goes on its group', async () => {
  const sheet = `id,variant,sku,stock,price,limit,paused,metadata.cost
tee,S,,6,49,1,,10
tee,M,T-2,7,49,,yes,11
tv,,,5,999,2
mug,,M-1,3,9`;
  expect((await read(sheet, { into: 'c', currency: 'JPY' })).c).toEqual({
    currency: 'JPY',
    groups: [{ id: 'tee', price: 49, perBuyerLimit: 1 }],
    variants: [
      { id: 'tee-S', group: 'tee', stock: 6, metadata: { cost: '10' } },
      { id: 'T-2', group: 'tee', stock: 7, paused: true, metadata: { cost: '11' } },
      { id: 'tv', stock: 5, price: 999, perBuyerLimit: 2 },
      { id: 'M-1', stock: 3, price: 9 },
    ],
  });
});

describe("a shop's own export", () => {
  const columns = (...flags: string[]) =>
    flags.map((flag) => ({ field: flag.split('=')[0]!, title: flag.split('=')[1]! }));
  const others = Array.from({ length: 60 }, (_, i) => `Google Shopping / Custom Label ${i}`);
  const EXPORT = [
    `Handle,Title,Body (HTML),Option1 Name,Option1 Value,Option2 Value,Variant SKU,Variant Inventory Qty,Variant Price,Image Src,${others.join()}`,
    `tee,Tee,"<p style=""a:1;b:2"">Soft,\nand light</p>",Size,S,Red,'007,5,19.90,1.jpg${','.repeat(60)}`,
    `tee,,,,S,Blue,,6,19.90,2.jpg${','.repeat(60)}`,
    `tee,,,,,,,,,3.jpg${','.repeat(60)}`,
  ].join('\r\n');

  test('gets one message with its titles and the flags to use', async () => {
    await expect(read(EXPORT)).rejects.toThrow(
      /^No row.*--column.*--ignore-unknown.*Row 1 has "Handle", "Title"/s,
    );
    const column = columns('id=Handle', 'stock=Variant Inventory Qty');
    await expect(read(EXPORT, { column })).rejects.toThrow(
      /"Title", "Body.*--ignore-unknown.*has 1 problem/s,
    );
    await expect(
      read(EXPORT, { column: [...column, ...columns('price=Preis')], ignoreUnknown: true }),
    ).rejects.toThrow('"Variant Price"');
  });

  test('is read with flags, which leave out its rows of images', async () => {
    const column = columns(
      'id=Handle',
      'variant=Option1 Value',
      'variant=Option2 Value',
      'sku=Variant SKU',
      'stock=Variant Inventory Qty',
      'price=Variant Price',
      'metadata.name=Title',
    );
    const flags = { column, ignoreUnknown: true, currency: 'eur', publicMetadata: 'name', into: 'c' };
    expect((await read(EXPORT, flags)).c).toEqual({
      currency: 'EUR',
      publicMetadata: ['name'],
      groups: [{ id: 'tee', price: 1990, metadata: { name: 'Tee' } }],
      variants: [
        { id: '007', group: 'tee', stock: 5 },
        { id: 'tee-S-Blue', group: 'tee', stock: 6 },
      ],
    });
    expect(log).toHaveBeenLastCalledWith('These rows have neither stock nor price: 4.');
  });

  test('may have parent rows with no price', async () => {
    const sheet = `ID,Type,SKU,Stock,Regular price,Parent,Attribute 1 value(s)
44,variable,hoodie,,,,"Blue, Red"
45,variation,hoodie-b,4,45,hoodie,Blue
46,variation,hoodie-r,3,45,hoodie,Red
47,grouped,set,,,,
48,simple,cap,9,18,,`;
    const column = columns('id=Parent', 'id=SKU', 'variant=Attribute 1 value(s)', 'price=Regular price');
    expect(await read(sheet, { column, ignoreUnknown: true, currency: 'USD' })).toEqual({
      hoodie: {
        currency: 'USD',
        price: 4500,
        variants: [
          { id: 'Blue', stock: 4 },
          { id: 'Red', stock: 3 },
        ],
      },
      cap: { currency: 'USD', price: 1800, stock: 9 },
    });
  });
});
