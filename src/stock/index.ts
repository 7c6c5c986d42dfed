export * from '../contract/index.js';
export type { StockModuleOptions } from './options.js';
export { StockModule } from './stock.module.js';
export { StockService } from './stock.service.js';
