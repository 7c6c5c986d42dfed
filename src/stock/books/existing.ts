import { DAMAGED, UNKNOWN_PRODUCT } from '../rules/commands.js';
import type { Head, ProductHead } from '../store/head.js';
import { problemOf } from './views.js';

/** The head of a product that exists and is whole. Otherwise it throws the answer. */
export function existing(productId: string, head: Head): ProductHead {
  if (head.damaged) throw problemOf(productId, DAMAGED);
  if (!head.product) throw problemOf(productId, UNKNOWN_PRODUCT);
  return head as ProductHead;
}
