import { Command } from 'commander';
import { launch } from '../server/launch.js';
import { archiveCommand } from './archive/command.js';
import { auditCommand } from './audit/command.js';
import { demoCommand } from './demo/command.js';
import { doctorCommand } from './doctor/command.js';
import { importCommand } from './import/command.js';
import { version } from './wording.js';
import { loadCommand } from './load/command.js';
import { lockCommand } from './lock/command.js';
import { restoreCommand } from './restore/command.js';
import { explain } from './shop-client.js';

const program = new Command('seckill')
  .description('A flash-sale service that sells exactly its stock.')
  .version(version)
  .showHelpAfterError('Add --help to see the usage.');

for (const command of [
  demoCommand,
  new Command('serve').description('run one instance, set up by the environment and .env').action(launch),
  importCommand,
  loadCommand,
  auditCommand,
  archiveCommand,
  restoreCommand,
  doctorCommand,
  lockCommand,
]) {
  program.addCommand(command.copyInheritedSettings(program));
}

// A reader that has gone, as in `seckill audit | head`, must not cut the cleaning up short.
process.stdout.on('error', () => undefined);

try {
  await program.parseAsync();
} catch (error) {
  console.error(explain(error));
  process.exitCode = 1;
}
