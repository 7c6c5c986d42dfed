// The parts share one shop and one browser, since starting those takes longer than most tests do.
import { useDashboard } from './operator.js';
import { orderTests } from './orders.js';
import { productTests } from './products.js';
import { troubleTests } from './trouble.js';

const given = useDashboard();

describe('products', () => productTests(given));
describe('orders', () => orderTests(given));
describe('trouble', () => troubleTests(given));
