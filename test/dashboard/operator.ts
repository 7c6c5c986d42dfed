import type { Browser, BrowserContextOptions, Locator, Page } from 'playwright-core';

export const shows = (place: Locator, text: string | RegExp) => place.filter({ hasText: text }).waitFor();

export const buttonOf = (place: Locator | Page, name: string) =>
  place.getByRole('button', { name, exact: true });

/** Presses a button by keyboard. */
export const press = (place: Locator | Page, name: string) => buttonOf(place, name).press('Enter');

/** A tab on the dashboard. It records every request, and whatever the page throws or logs. */
export class Operator {
  readonly requested: string[] = [];
  readonly faults: string[] = [];

  private constructor(readonly page: Page) {
    page.on('request', (request) => this.requested.push(request.url()));
    page.on('pageerror', (error) => this.faults.push(error.message));
    page.on(
      'console',
      (line) => line.text().includes('Failed to load resource') || this.faults.push(line.text()),
    );
  }

  static async open(browser: Browser, options: BrowserContextOptions = {}) {
    const defaults = { timezoneId: 'Asia/Shanghai', locale: 'en-US', reducedMotion: 'reduce' } as const;
    return new Operator(await browser.newPage({ ...defaults, ...options }));
  }

  get dialog() {
    return this.page.getByRole('dialog');
  }

  get notice() {
    return this.page.locator('#notice');
  }

  get trouble() {
    return this.page.locator('#trouble');
  }

  card(id: string) {
    return this.page.getByRole('article', { name: id, exact: true });
  }

  /** A field of the open form, with its hint and its error. */
  field(label: string) {
    return this.dialog.locator('.field', { has: this.page.getByLabel(label, { exact: true }) });
  }

  async signIn(url: string, token: string) {
    await this.page.goto(`${url}/dashboard`);
    await this.typeAcross(token);
    await shows(this.page.locator('#freshness'), 'Live');
  }

  /** Types into the focused field and those after it, then submits. */
  async typeAcross(...values: string[]) {
    for (const [i, value] of values.entries()) {
      if (i > 0) await this.page.keyboard.press('Tab');
      await this.page.keyboard.insertText(value);
    }
    await this.page.keyboard.press('Enter');
  }

  /** Fills the open form's fields by their labels. */
  async fill(values: Record<string, string>) {
    for (const [label, value] of Object.entries(values)) {
      const control = this.dialog.getByLabel(label, { exact: true });
      const isMenu = (await this.field(label).locator('select').count()) > 0;
      await (isMenu ? control.selectOption({ label: value }) : control.fill(value));
    }
  }

  async send(values: Record<string, string> = {}) {
    await this.fill(values);
    await this.dialog.locator('.primary').press('Enter');
  }

  /** Opens a form by its button, sends it, and waits until it has closed. */
  async do(place: Locator | Page, name: string, values: Record<string, string> = {}) {
    await place.locator('[aria-busy=true]').first().waitFor({ state: 'detached' });
    await press(place, name);
    await this.send(values);
    await this.dialog.waitFor({ state: 'detached' });
  }

  async search(text: string) {
    await this.page.locator('#search [aria-busy=true]').waitFor({ state: 'detached' });
    await this.page.getByLabel('Buyer id').fill(text);
    await this.page.keyboard.press('Enter');
  }

  /** Holds back the next request to a URL, until the returned function is called. */
  async delay(url: string) {
    let release!: () => void;
    const released = new Promise<void>((resolve) => (release = resolve));
    await this.page.route(url, (route) => released.then(() => route.continue()), { times: 1 });
    return release;
  }

  /** The next request to a URL is carried out, and its answer is lost. */
  async loseAnswer(url: string) {
    await this.page.route(url, (route) => route.fetch().then(() => route.abort()), { times: 1 });
  }
}
