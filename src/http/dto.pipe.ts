import { Injectable, type ArgumentMetadata, type PipeTransform, type Type } from '@nestjs/common';
import { validateSync } from 'class-validator';
import { asId, ID_RULE, kindsOf } from './fields.js';
import { Problem } from './problem.js';

/** Checks every DTO parameter, and every id in a path. */
@Injectable()
export class DtoPipe implements PipeTransform {
  transform(value: unknown, { type, metatype, data }: ArgumentMetadata): unknown {
    if (type === 'param' && asId(value) === undefined) throw Problem.invalid(`${data} ${ID_RULE}.`);
    if (type === 'custom' || !metatype || !kindsOf(metatype)) return value;
    return readDto(metatype as Type<object>, value as object);
  }
}

/** An unknown field is refused, since a misspelt limit would otherwise mean no limit. */
export function readDto<Dto extends object>(type: Type<Dto>, fields: object): Dto {
  const kinds = kindsOf(type)!;
  const dto = new type();
  for (const [name, raw] of Object.entries(fields)) {
    const kind = kinds.get(name);
    if (!kind) throw unknownField(type, name);
    if (Array.isArray(raw)) throw Problem.invalid(`${name} must be one value, given once.`);
    (dto as Record<string, unknown>)[name] = kind.read(raw);
  }
  const errors = validateSync(dto);
  if (errors.length === 0) return dto;
  throw Problem.invalid(errors.map((error) => `${error.property} ${error.constraints?.field}.`).join(' '));
}

function unknownField(type: Type<object>, name: string): Problem {
  const known = [...kindsOf(type)!.keys()].join(', ');
  return Problem.invalid(
    `${JSON.stringify(name.slice(0, 64))} is not a field here. The fields are: ${known}.`,
  );
}
