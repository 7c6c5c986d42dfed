export * from '../contract/index.js';
export type { CallOptions, SeckillClientOptions } from './options.js';
export type { FollowInput } from './pages.js';
export type { StaffView } from '../contract/views.js';
export type { BacklogView } from '../contract/webhooks.js';
export { SeckillClient } from './seckill-client.js';
export type { SaleSnapshot, SaleWatch, WatchOptions } from './watch.js';
