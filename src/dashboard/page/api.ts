const TOKEN = 'seckill-admin-token';

/** The token lasts as long as the tab, and travels only in a header. */
export const session = {
  token: (): string | null => sessionStorage.getItem(TOKEN),
  begin: (token: string): void => sessionStorage.setItem(TOKEN, token),
  end: (): void => sessionStorage.removeItem(TOKEN),
};

export class Refusal extends Error {
  constructor(
    readonly code: string | undefined,
    detail: string,
  ) {
    super(detail);
  }
}

interface Call {
  method?: string;
  body?: object;
  headers?: Record<string, string>;
  timeoutMs?: number;
}

export const productPath = (id: string): string => `/products/${encodeURIComponent(id)}`;

export async function send(path: string, call: Call = {}): Promise<Response> {
  const { method, body, headers, timeoutMs = 15_000 } = call;
  const response = await fetch(path, {
    method,
    body: body && JSON.stringify(body),
    headers: { Authorization: `Bearer ${session.token()}`, 'Content-Type': 'application/json', ...headers },
    cache: 'no-store',
    signal: AbortSignal.timeout(timeoutMs),
  }).catch(() => {
    throw new Error(
      `The instance did not answer.${method ? ' This may have taken effect: it is safe to repeat.' : ''}`,
    );
  });
  if (response.ok) return response;
  // A balancer's own error is no problem document.
  const problem = (await response.json().catch(() => ({}))) as { code?: string; detail?: string };
  throw new Refusal(problem.code, problem.detail ?? `The answer was HTTP ${response.status}.`);
}

export async function ask<Answer>(path: string, call?: Call): Promise<Answer> {
  return (await (await send(path, call)).json()) as Answer;
}
