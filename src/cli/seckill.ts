#!/usr/bin/env node
import { applyV8Settings } from '../server/speed/v8-settings.js';

// For an instance, it would be too late once the commands are loaded.
if (process.argv[2] === 'serve') applyV8Settings();
await import('./program.js');
