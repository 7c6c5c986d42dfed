import { Command } from 'commander';
import { launch } from '../../server/launch.js';

export const serveCommand = new Command('serve')
  .description('run one instance, set up by the environment and .env')
  .action(launch);
