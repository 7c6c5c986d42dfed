import { productPath, send } from './api.js';
import { find, onSubmit, setText, tell } from './dom.js';
import { utc } from './wording.js';

const create = find<HTMLDialogElement>('#create');
const restock = find<HTMLDialogElement>('#restock');

/** One key for each opening of the dialog, so that repeating a restock that got no answer adds nothing twice. */
let restocking = { productId: '', key: '' };

export function openRestock(productId: string): void {
  // crypto.randomUUID is missing on a page that came over plain HTTP.
  restocking = { productId, key: crypto.getRandomValues(new Uint32Array(4)).join('-') };
  setText(find('h2', restock), `Restock ${productId}`);
  open(restock);
}

export function wireDialogs(refresh: () => Promise<void>): void {
  const wire = (
    dialog: HTMLDialogElement,
    submit: (fields: Record<string, string>) => Promise<unknown>,
  ): void => {
    find('.close', dialog).onclick = () => dialog.close();
    onSubmit(find('form', dialog), async () => {
      const filled = [...dialog.querySelectorAll('input')].filter(({ value }) => value !== '');
      await submit(Object.fromEntries(filled.map((input) => [input.name, valueOf(input)])));
      dialog.close();
      await refresh();
    });
  };
  wire(create, ({ productId, ...body }) => send(productPath(productId!), { method: 'PUT', body }));
  wire(restock, (body) => {
    const headers = { 'Idempotency-Key': restocking.key };
    return send(`${productPath(restocking.productId)}/restock`, { method: 'POST', body, headers });
  });

  find('#new-product').onclick = () => open(create);
  for (const input of create.querySelectorAll<HTMLInputElement>('[type=datetime-local]')) {
    input.oninput = () => {
      find<HTMLOutputElement>('output', input.parentElement!).value =
        input.value && utc(new Date(input.value));
    };
  }
}

function open(dialog: HTMLDialogElement): void {
  find<HTMLFormElement>('form', dialog).reset();
  tell(dialog, '', '');
  dialog.showModal();
}

function valueOf({ type, value }: HTMLInputElement): string {
  return type === 'datetime-local' ? new Date(value).toISOString() : value.trim();
}
