import { Injectable } from '@nestjs/common';
import type { ArgumentMetadata, CanActivate, ExecutionContext, PipeTransform, Type } from '@nestjs/common';
import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { Reflector } from '@nestjs/core';
import type { Request, Response } from 'express';
import { callerOf, isStaff, OpenTo } from './access.js';
import { invalidRequest } from '../../contract/errors.js';
import { kindsOf } from '../../stock/input/fields.js';
import { DESCRIPTION, type Description } from './describe.js';
import { isKeyName } from './idempotency-key.js';
import { readDto, readId } from '../../stock/input/read-dto.js';

/** Checks every DTO parameter, and every id in a path. */
@Injectable()
export class DtoPipe implements PipeTransform {
  transform(value: unknown, { type, metatype, data }: ArgumentMetadata): unknown {
    if (type === 'param') return readId(data!, value);
    if (type === 'custom' || !metatype || !kindsOf(metatype)) return value;
    // The idempotency key may come as a field, but belongs to no DTO.
    const fields = Object.entries(value as object).filter(([name]) => !isKeyName(name));
    return readDto(metatype as Type<object>, Object.fromEntries(fields));
  }
}

const PLACES = [
  { part: 'body', parameter: RouteParamtypes.BODY, name: 'the body' },
  { part: 'query', parameter: RouteParamtypes.QUERY, name: 'the query string' },
] as const;

/** Refuses a field that the shop sent where the route does not look: `?paused=true` would pause nothing. */
@Injectable()
export class StrayFieldsGuard implements CanActivate {
  constructor(private readonly reflector: Reflector) {}

  canActivate(context: ExecutionContext): boolean {
    const [request, response] = context.getArgs<[Request, Response]>();
    const handler = context.getHandler();
    if (!isStaff(callerOf(response))) return true;
    // A purchase and an entry read both places themselves, and a public route ignores the rest, whoever calls.
    if (['anyone', 'customers', 'entrants'].includes(this.reflector.get(OpenTo, handler))) return true;
    if (request.method === 'PATCH') refuseIfAllEmpty(request.body as object);

    const declared = Reflect.getMetadata(ROUTE_ARGS_METADATA, context.getClass(), handler.name) as unknown;
    const read = PLACES.filter(({ parameter }) =>
      Object.keys(declared ?? {}).some((key) => key.startsWith(`${parameter}:`)),
    );
    const { fields, query } = this.reflector.get<Description | undefined>(DESCRIPTION, handler) ?? {};
    for (const place of PLACES.filter((place) => !read.includes(place))) {
      const dto = place.part === 'query' ? (fields ?? query) : fields;
      const taken = dto && kindsOf(dto);
      const field = Object.keys(request[place.part] as object).find(
        (name) => !isKeyName(name) && !taken?.has(name),
      );
      if (field === undefined) continue;
      const takes = read[0] ? `its fields in ${read[0].name}` : 'no fields';
      throw invalidRequest(
        `${JSON.stringify(field.slice(0, 64))} is in ${place.name}, but this route takes ${takes}.`,
      );
    }
    return true;
  }
}

/** An empty value leaves its field as it is, but whoever sends nothing else must have meant to clear it. */
function refuseIfAllEmpty(body: object): void {
  const [first] = Object.keys(body);
  if (first === undefined || Object.values(body).some((value) => value !== '')) return;
  throw invalidRequest(
    `${JSON.stringify(first.slice(0, 64))} is empty, which changes nothing. To clear a field, send null.`,
  );
}
