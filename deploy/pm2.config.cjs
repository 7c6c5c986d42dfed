// pm2 start deploy/pm2.config.cjs, in the folder that has .env. `pm2 reload seckill` then fails no request.
const { join } = require('node:path');

module.exports = {
  apps: [
    {
      name: 'seckill',
      script: join(__dirname, '../dist/main.js'),
      // The workers share PORT. Run one for each core.
      exec_mode: 'cluster',
      instances: 2,
      // A reload stops the old worker once the new one listens, or after this long. That includes its warm-up.
      listen_timeout: 60_000,
      // The old worker gets this long to answer the requests that it has accepted.
      kill_timeout: 30_000,
      // On Node 20, PM2's loader runs before the instance can turn this off itself.
      node_args: ['--no-memory-reducer'],
      // PM2's own agent would count as a monitoring agent, and turn the warm-up off.
      pmx: false,
    },
  ],
};
