// Shows a form in a dialog, with each error beside its field and in the form's own words.
import type { SeckillError } from '../../client/index.js';
import { act } from './actions.js';
import { button, element, notify, openDialog, setText } from './dom.js';
import { FieldError, FormValues, type Control } from './form-values.js';
import { reportTrouble } from './trouble.js';
import { explain, utc } from './wording.js';

export interface Field {
  /** The API's name for it, by which a refusal is matched to it. */
  name: string;
  label: string;
  type?: 'time' | 'lines';
  /** Values and their labels, for a menu. */
  choices?: [value: string, label: string][];
  value?: string | number | null;
  placeholder?: string;
  hint?: string;
}

export interface Form {
  title: string;
  note?: string;
  fields?: Field[];
  submitLabel: string;
  /** It cannot be undone. */
  danger?: boolean;
  /** Returns what to tell the operator. */
  submit(values: FormValues): Promise<string>;
}

interface Row {
  field: Field;
  node: HTMLElement;
  control: Control;
  error: HTMLElement;
}

let rowsMade = 0;

export function openForm(form: Form): void {
  const rows = (form.fields ?? []).map(rowOf);
  const values = new FormValues(rows.map(({ control }) => control));
  const submit = element('button', form.danger ? 'primary danger' : 'primary', form.submitLabel);
  const close = button('Close', '', () => dialog.close());
  // With nothing to fill in, a second press of Enter must not be a yes.
  close.autofocus = rows.length === 0;
  const outcomes = Object.assign(element('div', 'outcomes'), { role: 'alert' });
  const fields = rows.length > 0 ? element('div', 'fields', ...rows.map(({ node }) => node)) : '';
  const node = element(
    'form',
    '',
    element('p', '', form.note ?? ''),
    fields,
    element('footer', '', element('div', 'actions', submit, close), outcomes),
  );
  const dialog = openDialog(form.title, node);

  const send = async (): Promise<void> => {
    rows.forEach((row) => showError(row, ''));
    try {
      notify(await form.submit(values));
      dialog.close();
    } catch (error) {
      if (!dialog.open) return reportTrouble(form.title, `${form.title}: ${explain(error)}`);
      const faults = faultsOf(error, rows);
      if (faults.length === 0) throw error;
      for (const [row, message] of faults) showError(row, message);
      faults[0]![0].control.focus();
    }
  };
  node.noValidate = true;
  node.onsubmit = (event) => {
    event.preventDefault();
    void act(submit, outcomes, send);
  };
}

function rowOf(field: Field): Row {
  const id = `field-${++rowsMade}`;
  const control = Object.assign(controlOf(field), { id, name: field.name });
  const label = Object.assign(element('label', '', field.label), { htmlFor: id });
  const hint = Object.assign(element('p', 'muted', field.hint ?? ''), { id: `${id}-hint` });
  const error = Object.assign(element('p', 'outcome bad'), { id: `${id}-error`, role: 'alert' });
  control.setAttribute('aria-describedby', `${error.id} ${hint.id}`);
  const row = { field, control, error, node: element('div', 'field', label, control, hint, error) };

  const showUtc = (): void => {
    const time = new Date(control.value);
    if (field.type === 'time') setText(hint, Number.isNaN(time.getTime()) ? (field.hint ?? '') : utc(time));
  };
  control.oninput = showUtc;
  showUtc();
  return row;
}

function controlOf({ type, choices, value, placeholder = '' }: Field): Control {
  if (choices) return element('select', '', ...choices.map(([value, label]) => new Option(label, value)));
  const common = { value: String(value ?? ''), placeholder, autocapitalize: 'off', autocomplete: 'off' };
  if (type === 'lines') return Object.assign(element('textarea', ''), common, { rows: 3 });
  const input = Object.assign(element('input', ''), common);
  if (type !== 'time') return input;
  const local = value ? localTime(new Date(value)) : '';
  // Seconds are shown only if the time has some, since they would then have to be typed too.
  const step = local === '' || local.endsWith(':00') ? '60' : '1';
  return Object.assign(input, { type: 'datetime-local', max: '9999-12-31T23:59', step, value: local });
}

function localTime(time: Date): string {
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

function showError({ control, error }: Row, message: string): void {
  control.ariaInvalid = String(message !== '');
  setText(error, message);
}

/** Gives each sentence of a refusal to the first field that it names. If one names none, the result is empty. */
function faultsOf(error: unknown, rows: Row[]): [Row, string][] {
  const rowNamed = (name?: string): Row | undefined => rows.find(({ field }) => field.name === name);
  const inFormWords = (text: string): string =>
    text.replace(/"[^"]*"|^[\w.]+|\b[a-z]+[A-Z]\w*/g, (word) => {
      const label = rowNamed(word)?.field.label;
      return label === undefined ? word : `“${label}”`;
    });
  if (error instanceof FieldError) return [[rowNamed(error.field)!, error.message]];
  const { code, message } = error as SeckillError;
  if (code !== 'invalid_request') return [];
  // The field claim of the object requires is named requires.claim here.
  const faults = message
    .replace(/^In (\w+), /, '$1.')
    .split(/(?<=\.) (?=[a-z])/)
    .map((sentence) => {
      const words = sentence.match(/\w+(?:\.\w+)*/g) ?? [];
      return [words.map(rowNamed).find(Boolean), inFormWords(sentence)] as const;
    });
  return faults.every((fault): fault is [Row, string] => fault[0] !== undefined) ? faults : [];
}
