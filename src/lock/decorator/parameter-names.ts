import { ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import {
  parseExpressionAt,
  type Function as FunctionNode,
  type ObjectExpression,
  type Property,
} from 'acorn';

const NAMED_BY_ROUTE = [RouteParamtypes.PARAM, RouteParamtypes.QUERY, RouteParamtypes.BODY].map(String);

export interface ParameterName {
  name: string;
  index: number;
}

/** What a method's parameters are called: in its source, and by `@Param`, `@Query` and `@Body`. */
export function parameterNames(prototype: object, method: string | symbol): ParameterName[] {
  // Decorators pass a descriptor along, so the prototype still has the method as written, under any wrappers.
  const source = String(Reflect.get(prototype, method));
  const routeArguments = (Reflect.getMetadata(ROUTE_ARGS_METADATA, prototype.constructor, method) ??
    {}) as Record<string, { index: number; data: unknown }>;
  const routed = Object.entries(routeArguments).flatMap(([typeAndIndex, { index, data }]) =>
    typeof data === 'string' && NAMED_BY_ROUTE.includes(typeAndIndex.split(':')[0]!)
      ? { name: data, index }
      : [],
  );
  return [...declaredNames(source), ...routed];
}

function declaredNames(source: string): ParameterName[] {
  // The source is a method's, or a function's if it was assigned to the prototype.
  const parsed = parseFunction(`{${source}}`) ?? parseFunction(`{method: ${source}}`);
  return (parsed?.params ?? []).flatMap((parameter, index) => {
    const target = parameter.type === 'AssignmentPattern' ? parameter.left : parameter;
    return target.type === 'Identifier' ? { name: target.name, index } : [];
  });
}

function parseFunction(objectSource: string): FunctionNode | undefined {
  try {
    const { properties } = parseExpressionAt(objectSource, 0, {
      ecmaVersion: 'latest',
      allowImportExportEverywhere: true,
      checkPrivateFields: false,
    }) as ObjectExpression;
    return (properties[0] as Property).value as FunctionNode;
  } catch {
    return undefined;
  }
}
