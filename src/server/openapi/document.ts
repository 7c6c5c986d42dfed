import { readFileSync } from 'node:fs';
import type { INestApplication, Type } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { ApiExcludeEndpoint, DocumentBuilder, SwaggerModule, type OpenAPIObject } from '@nestjs/swagger';
import { OpenTo, type Audience } from '../http/access.js';
import { DESCRIPTION, PROBLEMS, type Description } from '../http/describe.js';
import { kindsOf } from '../../stock/input/fields.js';
import type { Schema } from '../../stock/input/schema.js';
import { ABOUT_EXAMPLES } from './examples.js';
import { completeOperation, type Operation, type Route } from './operation.js';
import { PROBLEM_TABLE } from './problems.js';

const MANIFEST = new URL('../../../package.json', import.meta.url);

const INTRODUCTION = `A flash-sale service that sells exactly its stock.

Times are ISO 8601 with an offset. A page is asked for with \`?cursor=<next>\`; \`next\` is null at the end, but on
the event feed it is always the place to resume from. A webhook's body is an \`Event\`, or \`{events}\` in batches. A body
with no nested field may also be sent as a form. An unknown field in a request of the shop is refused. An error is
RFC 9457 problem details with a \`code\`, and a 4xx changed nothing.

${ABOUT_EXAMPLES}

<details><summary>Every error code</summary>

${PROBLEM_TABLE}

</details>`;

const SHOP =
  "ADMIN_TOKEN. The shop's back end may do everything, and buy for any buyerId. READ_TOKEN may GET the same. " +
  'STAFF_TOKENS have either role, or `support`, which may also confirm, cancel, extend, refund and block.';
const BUYER =
  'A JWT with `exp`, whose `sub` is the buyer, verified by BUYER_JWT_SECRET or BUYER_JWKS_URL. ' +
  'With neither set there are no buyer tokens, and a product with no limit, hold, price or list needs none.';

/** Describes every route that has a `@Describe`. */
export function buildDocument(app: INestApplication): OpenAPIObject {
  const { version } = JSON.parse(readFileSync(MANIFEST, 'utf8')) as { version: string };
  const base = new DocumentBuilder()
    .setTitle('seckill')
    .setVersion(version)
    .setDescription(INTRODUCTION)
    .addSecurity('shop', { type: 'http', scheme: 'bearer', description: SHOP })
    .addSecurity('buyer', { type: 'http', scheme: 'bearer', bearerFormat: 'JWT', description: BUYER })
    .build();
  const routes = describedRoutes(app);
  const scanned = SwaggerModule.createDocument(app, base, { operationIdFactory: operationIdOf });

  // The page follows this order, and its other examples need the product that this one makes.
  const paths: Record<string, Record<string, Operation | undefined>> = {
    '/products/{id}': { put: undefined },
  };
  for (const [path, item] of Object.entries(scanned.paths)) {
    for (const [method, found] of Object.entries(item) as [string, Operation][]) {
      // The operations of an `@All` route have the method after their id.
      const route = routes.get(found.operationId!.split('_')[0]!)!;
      if (route.methods?.includes(method) ?? true)
        (paths[path] ??= {})[method] = completeOperation(found, path, method, route);
    }
  }
  const schemas: Record<string, Schema> = {};
  return { ...scanned, paths: hoisted(paths, schemas), components: { ...scanned.components, schemas } };
}

/** Such as ordersConfirm. */
function operationIdOf(controller: string, handler: string): string {
  const subject = controller.replace(/Controller$/, '').toLowerCase();
  return subject === handler ? subject : subject + handler[0]!.toUpperCase() + handler.slice(1);
}

/** By operation id. The rest are hidden from the scan, where an `@All` would replace a route of its path. */
function describedRoutes(app: INestApplication): Map<string, Route> {
  const controllers = [...app.get(ModulesContainer).values()].flatMap((module) => [
    ...module.controllers.keys(),
  ]);
  const routes = new Map<string, Route>();
  for (const controller of controllers as Type[]) {
    const prototype = controller.prototype as Record<string, object>;
    for (const name of Object.getOwnPropertyNames(prototype)) {
      const description = Reflect.getMetadata(DESCRIPTION, prototype[name]!) as Description | undefined;
      if (!description) {
        ApiExcludeEndpoint()(prototype, name, { value: prototype[name] });
        continue;
      }
      const parameters = Reflect.getMetadata('design:paramtypes', prototype, name) as Type[];
      routes.set(operationIdOf(controller.name, name), {
        ...description,
        audience: (Reflect.getMetadata(OpenTo.KEY, prototype[name]!) as Audience | undefined) ?? 'shop',
        problems: Reflect.getMetadata(PROBLEMS, prototype[name]!) as Route['problems'],
        dto: parameters.find((type) => kindsOf(type)),
      });
    }
  }
  return routes;
}

/** Moves every schema that has a title into `schemas`, and leaves a reference to it. */
function hoisted<Part>(part: Part, schemas: Record<string, Schema>): Part {
  if (typeof part !== 'object' || part === null) return part;
  if (Array.isArray(part)) return part.map((item: unknown) => hoisted(item, schemas)) as Part;
  const copy: Schema = Object.fromEntries(
    Object.entries(part).map(([key, value]) => [key, hoisted(value, schemas)]),
  );
  if (typeof copy.title !== 'string') return copy as Part;
  schemas[copy.title] = copy;
  return { $ref: `#/components/schemas/${copy.title}` } as Part;
}
