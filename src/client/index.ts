export { SeckillError, type ErrorCode } from '../contract/errors.js';
export type * from '../contract/inputs.js';
export type * from '../contract/views.js';
export type { CallOptions, SeckillClientOptions } from './options.js';
export type { FollowInput } from './pages.js';
export { SeckillClient, type BacklogView } from './seckill-client.js';
