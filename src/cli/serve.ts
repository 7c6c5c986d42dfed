import { Command } from 'commander';

export const serveCommand = new Command('serve')
  .description('run one instance, set up by the environment and .env')
  .action(async () => {
    // Loaded here, so that the other commands start without Nest.
    const { serve } = await import('../serve.js');
    await serve();
  });
