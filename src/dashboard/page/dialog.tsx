// Every change goes through this dialog. It shows what will happen, sends that, and keeps the outcome on screen.
import { render, type JSX } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { SeckillError } from '../../client/index.js';
import type { StaffView } from '../../contract/views.js';
import { hasRole, refresh } from './api.js';
import { FieldError, FormValues } from './form-values.js';
import { explain, joined } from './wording.js';

export interface Field {
  /** The API's name for it, which a refusal may use. */
  name: string;
  label: string;
  type?: 'datetime-local' | 'lines';
  /** The label of each value, for a menu. */
  choices?: Record<string, string>;
  value?: string;
  placeholder?: string;
}

export interface Plan {
  /** What will happen, a sentence each. Whatever is not text is left out. */
  effects?: unknown[];
  /** Resolves with the outcome. `again` says that an earlier try, with the same key, may have taken effect. */
  send(attempt: { reason?: string; idempotencyKey: string; again: boolean }): Promise<string>;
}

/** It is made from what the page showed when it was opened, and sends that as `expect`. */
export interface Form {
  title: string;
  about?: string;
  fields?: (Field | false)[];
  /** The columns of a table that grows as it is filled in. */
  columns?: Field[];
  submit: string;
  /** A `danger` cannot be undone. A `read` changes nothing, so its dialog may be closed while it runs. */
  kind?: 'danger' | 'read';
  /** It runs as the operator types, and throws a FieldError while the form cannot be sent. */
  plan(values: FormValues): Plan;
}

export const REASON: Field = { name: 'reason', label: 'Reason', placeholder: 'Kept in the history' };

const UNKNOWN = 'Not confirmed, though it may have taken effect. Send it again: it will count once.';
const CHANGED = 'This has changed since the dialog was opened. Close it and look again.';

interface ActionProps {
  label: string;
  role?: StaffView['role'];
  /** A button that does not apply stays where it is, so that the others do not move. */
  off?: boolean;
  class?: string;
  form: () => Form;
}

/** A button that opens a form. Only a role that may send the form sees it. */
export function Action({ label, role = 'admin', off, form, ...rest }: ActionProps): JSX.Element | false {
  const open = (): void => {
    if (off) return;
    // The dialog has a root of its own, so that it outlives the row or the page that opened it.
    const root = document.body.appendChild(document.createElement('div'));
    render(<Dialog form={form()} onClose={() => root.remove()} />, root);
  };
  return (
    hasRole(role) && (
      <button {...rest} aria-disabled={off} onClick={open}>
        {label}
      </button>
    )
  );
}

function Dialog({ form, onClose }: { form: Form; onClose: () => void }): JSX.Element {
  const fields = (form.fields ?? []).filter((field) => field !== false);
  const dialog = useRef<HTMLDialogElement>(null);
  const [typed, setTyped] = useState<Record<string, string>>({});
  const [tried, setTried] = useState(false);
  const [outcome, setOutcome] = useState<{ step: 'sending' | 'done' | 'failed' | 'unknown'; text: string }>();
  /** What was sent. It is kept while it may have taken effect, so that a repeat is the same request. */
  const sent = useRef<{ plan: Plan; idempotencyKey: string }>(undefined);
  useLayoutEffect(() => dialog.current!.showModal(), []);

  const values = new FormValues(Object.fromEntries(fields.map(({ name, value }) => [name, value])), typed);
  const plan = sent.current?.plan ?? planOf(form, values);
  const step = outcome?.step;
  const spent = step === 'sending' || step === 'done';
  const mustWait = step === 'sending' && form.kind !== 'read';
  const ignoresEscape = mustWait || (step !== 'done' && values.isChanged(...Object.keys(typed)));
  const focus = (selector: string): void => dialog.current!.querySelector<HTMLElement>(selector)?.focus();

  async function send(): Promise<void> {
    if (spent) return;
    setTried(true);
    if (plan instanceof FieldError) return focus(`[name="${plan.field}"]`);
    const again = step === 'unknown';
    // crypto.randomUUID is missing on a page that came over plain HTTP.
    sent.current ??= { plan, idempotencyKey: crypto.getRandomValues(new Uint32Array(4)).join('-') };
    setOutcome({ step: 'sending', text: 'Waiting for the answer…' });
    // A second Enter then neither sends the form again nor dismisses its outcome.
    focus('.outcome');
    try {
      const text = await plan.send({ ...sent.current, reason: values.text('reason'), again });
      setOutcome({
        step: 'done',
        text: joined(' ', [text, again && 'It was sent again, and counted once.']),
      });
    } catch (thrown) {
      const error = thrown as SeckillError;
      // Only the sale's rules look at what an earlier try did.
      const unknown = error.code === 'outcome_unknown' || (again && ![400, 404, 409].includes(error.status));
      if (!unknown) sent.current = undefined;
      const refusal = joined(' ', [form.kind !== 'read' && 'Not done.', inFormWords(error, fields)]);
      const doubt = `${UNKNOWN}\n${explain(error.cause instanceof SeckillError ? error.cause : error)}`;
      setOutcome(unknown ? { step: 'unknown', text: doubt } : { step: 'failed', text: refusal });
    }
    refresh();
  }

  const control = (field: Field): JSX.Element => (
    <Control
      key={field.name}
      {...field}
      fault={tried && plan instanceof FieldError && plan.field === field.name ? plan.message : ''}
      onInput={(text) => setTyped((old) => ({ ...old, [field.name]: text }))}
    />
  );
  const rows = Array.from({ length: (values.rows.at(-1) ?? -1) + 2 }, (_, row) => (
    <div class="row" role="group" aria-label={`Row ${row + 1}`}>
      {form.columns?.map((column) => control({ ...column, name: `${row}.${column.name}` }))}
    </div>
  ));
  return (
    <dialog
      ref={dialog}
      class="panel"
      aria-label={form.title}
      onKeyDown={(event) => event.key === 'Escape' && ignoresEscape && event.preventDefault()}
      onCancel={(event) => ignoresEscape && event.preventDefault()}
      onClose={onClose}
    >
      <form method="dialog" onSubmit={(event) => void (event.preventDefault(), send())}>
        {/* The title takes the focus, so that a second Enter on the opening button answers nothing. */}
        <h2 tabIndex={-1} autofocus>
          {form.title}
        </h2>
        <p>{form.about}</p>
        <fieldset disabled={sent.current !== undefined}>
          {fields.map(control)}
          {form.columns && rows}
        </fieldset>
        <footer>
          <p class="effects">{plan instanceof FieldError ? '' : joined('\n', plan.effects ?? [])}</p>
          <div class="actions">
            <button class={`primary ${form.kind}`} aria-disabled={spent}>
              {step === 'unknown' ? 'Send again' : form.submit}
            </button>
            <button type="button" disabled={mustWait} onClick={() => dialog.current!.close()}>
              Close
            </button>
          </div>
          <p class={`outcome ${step}`} role="status" tabIndex={-1}>
            {outcome?.text}
          </p>
        </footer>
      </form>
    </dialog>
  );
}

function Control(props: Field & { fault: string; onInput: (text: string) => void }): JSX.Element {
  const { name, label, type, choices, value = '', placeholder, fault } = props;
  const onInput = (event: Event): void => props.onInput((event.target as HTMLInputElement).value);
  const common = { name, onInput, 'aria-label': label, 'aria-invalid': fault !== '' };
  const text = { ...common, defaultValue: value, placeholder, autocomplete: 'off', spellcheck: false };
  const options = Object.entries(choices ?? {}).map(([id, text]) => (
    <option value={id} selected={id === value}>
      {text}
    </option>
  ));
  return (
    <label>
      {label}
      {choices && <select {...common}>{options}</select>}
      {type === 'lines' && <textarea {...text} rows={4} />}
      {type === 'datetime-local' && <input {...text} type={type} step={value.length > 16 ? 1 : 60} />}
      {!choices && !type && <input {...text} autocapitalize="off" />}
      <span class="outcome bad" role="alert">
        {fault}
      </span>
    </label>
  );
}

function planOf(form: Form, values: FormValues): Plan | FieldError {
  try {
    return form.plan(values);
  } catch (error) {
    if (error instanceof FieldError) return error;
    throw error;
  }
}

function inFormWords(error: SeckillError, fields: Field[]): string {
  if (error.code === 'changed_meanwhile') return CHANGED;
  return explain(error).replace(/"[^"]*"|^\w+(?= must| is)|\b[a-z]+[A-Z]\w*/g, (word) => {
    const field = fields.find(({ name }) => name === word);
    return field ? `“${field.label}”` : word;
  });
}
