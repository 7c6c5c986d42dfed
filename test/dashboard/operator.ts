import type { Browser, BrowserContextOptions, Locator, Page } from 'playwright-core';
import { SECRET, WebhookReceiver } from '../support/webhook-receiver.js';
import { launchChromium } from '../support/chromium.js';
import { ADMIN_TOKEN } from '../support/instance.js';
import { Shop } from '../support/shop.js';

export const PHONE = { viewport: { width: 390, height: 760 }, hasTouch: true, isMobile: true };
export const TOKENS = { support: 'the-token-of-the-help-desk', read: 'the-token-that-only-reads' };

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

type Visit = BrowserContextOptions & { url?: string; token?: string };

/** Gives a file's tests two instances, a webhook receiver and a browser. Each test opens tabs of its own. */
export function useDashboard() {
  let browser: Browser;
  const tabs: Operator[] = [];
  const given = {
    shop: undefined as unknown as Shop,
    receiver: undefined as unknown as WebhookReceiver,
    /** Signs in at an address. */
    async open(place: Record<string, string>, { url, token = ADMIN_TOKEN, ...options }: Visit = {}) {
      const page = await browser.newPage({ timezoneId: 'Asia/Shanghai', locale: 'en-US', ...options });
      const operator = new Operator(page, url ?? given.shop.a.url);
      tabs.push(operator);
      await page.goto(`${operator.origin}/dashboard#${new URLSearchParams(place).toString()}`);
      await page.getByLabel('Token').fill(token);
      await page.keyboard.press('Enter');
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
    const opened = tabs.splice(0);
    await Promise.all(opened.map(({ page }) => page.close()));
    expect(opened.flatMap(({ faults }) => faults)).toEqual([]);
  });
  afterAll(() => Promise.all([browser.close(), given.shop.stop(), given.receiver.stop()]));
  return given;
}

/** A tab on the dashboard. */
export class Operator {
  /** Whatever the page throws or logs, and any request to another origin or with a token in its URL. */
  readonly faults: string[] = [];

  constructor(
    readonly page: Page,
    readonly origin: string,
  ) {
    page.on('request', (request) => {
      if (!request.url().includes(origin) || request.url().includes('token')) this.faults.push(request.url());
    });
    page.on('pageerror', (error) => this.faults.push(error.message));
    page.on(
      'console',
      (line) => line.text().includes('Failed to load resource') || this.faults.push(line.text()),
    );
  }

  get dialog() {
    return this.page.getByRole('dialog');
  }

  get effects() {
    return this.dialog.locator('.effects');
  }

  get outcome() {
    return this.dialog.getByRole('status');
  }

  get warnings() {
    return this.page.locator('#warnings');
  }

  get main() {
    return this.page.locator('main');
  }

  region(name: string) {
    return this.page.getByRole('region', { name, exact: true });
  }

  row(text: string) {
    return this.main.locator('tbody tr', { hasText: text });
  }

  /** Fills the open form's fields by their labels. */
  async fill(values: Record<string, string>, within = this.dialog) {
    for (const [label, value] of Object.entries(values)) {
      const control = within.getByLabel(label, { exact: true });
      const isMenu = await control.evaluate((node) => node.tagName === 'SELECT');
      await (isMenu ? control.selectOption({ label: value }) : control.fill(value));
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
    await press(this.dialog, 'Close');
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
