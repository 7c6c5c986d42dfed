import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readProducts, type ImportOptions } from '../../src/cli/import/run.js';
import { scratchFolder } from '../support/seckill-command.js';

const folder = scratchFolder();
afterAll(() => rmSync(folder, { recursive: true }));

async function read(sheet: string | Buffer, options: ImportOptions = {}) {
  const file = join(folder, 'sheet.csv');
  writeFileSync(file, sheet);
  return Object.fromEntries((await readProducts(file, options)).map(({ id, input }) => [id, input]));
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
  ['id,stock\np,1', /--timezone must be/, { timezone: 'IST' }],
  ['id,stock\np,1.000', /column B.*--decimal-mark/],
  ['id,stock\np,1.5\nq,\nr,-1', /whole number.*\n.*is empty.*\n.*whole number.*\nThe sheet has 3 problems/],
  ['id,stock,limit\np,1,0', /column C.*from 1 to/],
  ['id,stock,price,currency\np,1,12,50,EUR', /Row 2, column E: "EUR" has no header/],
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
  ['id,variant,stock\np,S,1000000000\np,M,1', /Row 2: .*must add up/],
  ['id,stock,draw\np,1,yes', /startsAt is needed for a draw/],
  ['id,stock,requiresClaim\np,1,tier', /requiresValue is needed/],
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
