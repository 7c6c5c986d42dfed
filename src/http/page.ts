import { IsCursor, IsWhole } from './fields.js';
import { Problem } from './problem.js';
import { listOf, orNull, shape, TEXT, type Schema } from './schema.js';

export const MAX_PAGE = 1000;

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export function pageOf(item: Schema): Schema {
  return shape<Page<unknown>>(`${item.title}Page`, { items: listOf(item), next: orNull(TEXT) });
}

export class PageQuery {
  @IsCursor()
  cursor?: string;

  @IsWhole(1, MAX_PAGE)
  limit: number = 100;
}

export function cursorInvalid(): Problem {
  return new Problem('cursor_invalid', 'The log no longer has that place. Read it from the start.');
}
