const EXTEND_BY_MS = 15 * 60_000;

const spec = await (await globalThis.fetch('/docs-json')).json();

for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  const example = operation.requestBody?.content['application/json'].example;
  if (!example) continue;
  // Some routes also take their body's fields in the query. A box for one would contradict the body below it.
  operation.parameters = operation.parameters.filter((parameter) => parameter.in !== 'query');
  if (example.expiresAt) example.expiresAt = new Date(Date.now() + EXTEND_BY_MS).toISOString();
}

globalThis.SwaggerUIBundle({ spec, dom_id: '#api', deepLinking: true, validatorUrl: null });
