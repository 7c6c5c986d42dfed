export { SeckillError, type ErrorCode } from '../contract/errors.js';
export type { EventPage, EventView } from '../contract/events.js';
export type * from '../contract/inputs.js';
export type * from '../contract/views.js';
export type { CallOptions, SeckillClientOptions } from './options.js';
export type { FollowInput } from './pages.js';
export type { BacklogView } from '../contract/webhooks.js';
export { SeckillClient } from './seckill-client.js';
