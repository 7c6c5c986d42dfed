export { SeckillError, type ErrorCode } from '../contract/errors.js';
export type { EventPage, EventView } from '../contract/events.js';
export type * from '../contract/inputs.js';
export type * from '../contract/views.js';
export type { StockModuleOptions } from './options.js';
export { StockModule } from './stock.module.js';
export { StockService } from './stock.service.js';
