import { launch } from './server/launch.js';

await launch();
