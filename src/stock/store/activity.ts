import { EventEmitter } from 'node:events';
import { Injectable } from '@nestjs/common';

/** What the sale reports of itself, for metrics. */
@Injectable()
export class Activity extends EventEmitter<{
  batch: [size: number];
  orders: [count: number];
  conflict: [];
  replicaWait: [ms: number];
}> {}
