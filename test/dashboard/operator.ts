import type { Browser, Locator, Page } from 'playwright-core';
import { SECRET, WebhookReceiver } from '../support/webhook-receiver.js';
import { launchChromium } from '../support/chromium.js';
import { ADMIN_TOKEN } from '../support/instance.js';
import { Shop } from '../support/shop.js';

export const PHONE = { phone: true };
const PHONE_SCREEN = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };
export const TOKENS = { support: 'the-token-of-the-help-desk', read: 'the-token-that-only-reads' };

const MENUS = ['Paused', 'The refunded units', 'Amounts'];

export const shows = (place: Locator, text: string | RegExp) =>
  place
    .filter({ hasText: text })
    .first()
    .waitFor({ timeout: 15_000 })
    .catch(async () => {
      throw new Error(`Expected ${text} in ${JSON.stringify(await place.allTextContents())}`);
    });

export const buttonOf = (place: Locator | Page, name: string) =>
  place.getByRole('button', { name, exact: true });

/** Presses a button by keyboard. */
export const press = (place: Locator | Page, name: string) => buttonOf(place, name).press('Enter');

type Visit = { url?: string; token?: string; phone?: boolean };
export type Dashboard = ReturnType<typeof useDashboard>;

/** Gives tests two instances, a webhook receiver and a browser. */
export function useDashboard() {
  let browser: Browser;
  /** A new tab is slow to start, so a later test gets an earlier one's, with the page loaded afresh. */
  const idle: Operator[] = [];
  const inUse: Operator[] = [];
  const given = {
    shop: undefined as unknown as Shop,
    receiver: undefined as unknown as WebhookReceiver,
    /** Signs in at an address. */
    async open(place: Record<string, string>, { url, token = ADMIN_TOKEN, phone = false }: Visit = {}) {
      const at = idle.findLastIndex((tab) => tab.phone === phone);
      const options = { timezoneId: 'Asia/Shanghai', locale: 'en-US', ...(phone && PHONE_SCREEN) };
      const operator = at >= 0 ? idle.splice(at, 1)[0]! : new Operator(await browser.newPage(options), phone);
      inUse.push(operator);
      operator.origin = url ?? given.shop.a.url;
      await operator.page.goto(`${operator.origin}/dashboard#${new URLSearchParams(place).toString()}`);
      await operator.page.locator('[type=password]').fill(token);
      await operator.page.keyboard.press('Enter');
      return operator;
    },
  };
  beforeAll(async () => {
    given.receiver = await WebhookReceiver.start();
    const STAFF_TOKENS = `desk:support:${TOKENS.support},board:read:${TOKENS.read}`;
    const env = { WEBHOOK_URL: given.receiver.url, WEBHOOK_SECRET: SECRET, STAFF_TOKENS };
    [given.shop, browser] = await Promise.all([Shop.start(env), launchChromium()]);
  }, 120_000);
  afterEach(async () => {
    const opened = inUse.splice(0);
    for (const { page } of opened) {
      await page.unrouteAll({ behavior: 'ignoreErrors' });
      await page.evaluate('sessionStorage.clear()');
      // An address on the same site keeps the tab's process.
      await page.goto(`${given.shop.a.url}/health/live`);
    }
    idle.push(...opened);
    expect(opened.flatMap(({ faults }) => faults.splice(0))).toEqual([]);
  });
  afterAll(() => Promise.all([browser.close(), given.shop.stop(), given.receiver.stop()]));
  return given;
}

/** A tab on the dashboard. */
export class Operator {
  /** Whatever the page throws or logs, and any request to another origin or with a token in its URL. */
  readonly faults: string[] = [];
  origin = '';

  constructor(
    readonly page: Page,
    readonly phone: boolean,
  ) {
    page.on('request', (request) => {
      const isOwn = request.url().includes(this.origin) || request.url().endsWith('/health/live');
      if (!isOwn || request.url().includes('token')) this.faults.push(request.url());
    });
    page.on('pageerror', (error) => this.faults.push(error.message));
    page.on(
      'console',
      (line) => line.text().includes('Failed to load resource') || this.faults.push(line.text()),
    );
  }

  get dialog() {
    return this.page.locator('dialog');
  }

  get effects() {
    return this.dialog.locator('.effects');
  }

  get outcome() {
    return this.dialog.locator('[role=status]');
  }

  get warnings() {
    return this.page.locator('#warnings');
  }

  get main() {
    return this.page.locator('main');
  }

  region(name: string) {
    return this.page.locator(`section[aria-label="${name}"]`);
  }

  row(text: string) {
    return this.main.locator('tbody tr', { hasText: text });
  }

  /** Fills the open form's fields by their labels. */
  async fill(values: Record<string, string>, within = this.dialog) {
    for (const [label, value] of Object.entries(values)) {
      const control = within.getByLabel(label, { exact: true });
      await (MENUS.includes(label) ? control.selectOption({ label: value }) : control.fill(value));
    }
  }

  fillRow(row: number, values: Record<string, string>) {
    return this.fill(values, this.dialog.getByRole('group', { name: `Row ${row}`, exact: true }));
  }

  async send(values: Record<string, string> = {}) {
    await this.fill(values);
    await this.dialog.locator('.primary').press('Enter');
  }

  async close() {
    await this.dialog.locator('[type=button]').press('Enter');
    await this.dialog.waitFor({ state: 'detached' });
  }

  /** Opens a form by its button, unless that is off, sends it, and dismisses the outcome once it is this one. */
  async do(place: Locator, name: string, values: Record<string, string>, outcome: string | RegExp) {
    await this.start(place, name);
    await this.send(values);
    await shows(this.outcome, outcome);
    await this.close();
  }

  start(place: Locator, name: string) {
    return place.getByRole('button', { name, exact: true, disabled: false }).press('Enter');
  }

  async search(text: string) {
    await this.page.getByRole('search').getByRole('textbox').fill(text);
    await this.page.keyboard.press('Enter');
  }

  tab(name: string) {
    return this.main.getByRole('link', { name, exact: true }).press('Enter');
  }

  /** The next request with this method is carried out, and its answer is lost. */
  async loseAnswer(method: string) {
    let lost = false;
    await this.page.route('**/products/**', async (route) => {
      if (lost || route.request().method() !== method) return await route.fallback();
      lost = true;
      await route.fetch();
      await route.abort();
    });
  }

  /** How far the page, or its dialog, could be scrolled sideways. */
  overflow() {
    return this.page.evaluate(`Math.max(
      document.documentElement.scrollWidth - ${this.page.viewportSize()!.width},
      ...[...document.querySelectorAll('dialog')].map((one) => one.scrollWidth - one.clientWidth), 0)`);
  }
}
