import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { parseExpressionAt } from 'acorn';
import type * as acorn from 'acorn';

const NAMED_BY_ROUTE = [RouteParamtypes.PARAM, RouteParamtypes.QUERY, RouteParamtypes.BODY].map(String);

export interface ParameterName {
  name: string;
  /** The way to its value from the list of arguments: a position, then properties if it is destructured. */
  path: string[];
  /** Set if the name is one that a minifier left. */
  minified?: boolean;
}

/** What a method's parameters are called: in its source, and by `@Param`, `@Query` and `@Body`. */
export function parameterNames(prototype: object, method: string | symbol): ParameterName[] {
  // Decorators pass a descriptor along, so the prototype still has the method as written, under any wrappers.
  const source = String(Reflect.get(prototype, method));
  const routeArguments = (Reflect.getMetadata(ROUTE_ARGS_METADATA, prototype.constructor, method) ??
    {}) as Record<string, { index: number; data: unknown }>;
  const routed = Object.entries(routeArguments).flatMap(([typeAndIndex, { index, data }]) =>
    typeof data === 'string' && NAMED_BY_ROUTE.includes(typeAndIndex.split(':')[0]!)
      ? { name: data, path: [String(index)] }
      : [],
  );
  return [...declaredNames(source), ...routed];
}

function declaredNames(source: string): ParameterName[] {
  // The source is a method's, or a function's if it was assigned to the prototype.
  const parsed = parseFunction(`{${source}}`) ?? parseFunction(`{method: ${source}}`);
  const names = namesInList(parsed?.params ?? [], []);
  const minified = names.every(({ name }) => name.length === 1);
  return names.map((each) => ({ ...each, minified }));
}

function namesInList(patterns: (acorn.Pattern | null)[], path: string[]): ParameterName[] {
  return patterns.flatMap((pattern, index) => namesIn(pattern, [...path, String(index)]));
}

function namesIn(pattern: acorn.Pattern | null, path: string[]): ParameterName[] {
  if (pattern?.type === 'Identifier') return [{ name: pattern.name, path }];
  if (pattern?.type === 'AssignmentPattern') return namesIn(pattern.left, path);
  if (pattern?.type === 'ArrayPattern') return namesInList(pattern.elements, path);
  if (pattern?.type !== 'ObjectPattern') return [];
  return pattern.properties.flatMap((entry) => {
    if (entry.type === 'RestElement') return namesIn(entry.argument, path);
    const { key, computed, value } = entry;
    if (key.type === 'Literal') return namesIn(value, [...path, String(key.value)]);
    return key.type === 'Identifier' && !computed ? namesIn(value, [...path, key.name]) : [];
  });
}

function parseFunction(objectSource: string): acorn.Function | undefined {
  try {
    const { properties } = parseExpressionAt(objectSource, 0, {
      ecmaVersion: 'latest',
      allowImportExportEverywhere: true,
      checkPrivateFields: false,
    }) as acorn.ObjectExpression;
    return (properties[0] as acorn.Property).value as acorn.Function;
  } catch {
    return undefined;
  }
}
