/** The product that `seckill demo` and `/deduct-stock` sell, and that the examples in messages buy. */
export const DEMO_PRODUCT = 'product001';
