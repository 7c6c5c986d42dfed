import { Injectable, type ArgumentMetadata, type PipeTransform, type Type } from '@nestjs/common';
import { kindsOf } from '../../stock/input/fields.js';
import { readDto, readId } from '../../stock/input/read-dto.js';
import { isKeyName } from './idempotency-key.js';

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
