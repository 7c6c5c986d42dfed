import { Injectable, type ArgumentMetadata, type PipeTransform, type Type } from '@nestjs/common';
import { kindsOf } from '../validation/fields.js';
import { readDto, readId } from '../validation/read-dto.js';

/** Checks every DTO parameter, and every id in a path. */
@Injectable()
export class DtoPipe implements PipeTransform {
  transform(value: unknown, { type, metatype, data }: ArgumentMetadata): unknown {
    if (type === 'param') return readId(data!, value);
    if (type === 'custom' || !metatype || !kindsOf(metatype)) return value;
    return readDto(metatype as Type<object>, value);
  }
}
