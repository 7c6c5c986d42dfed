import { ConfigurableModuleBuilder, Logger, Module } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { LockService } from './lock.service.js';
import type { LockModuleOptions } from './options.js';

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<LockModuleOptions>()
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createLockOptions')
  .setExtras({ global: true }, (definition, { global }) => ({ ...definition, global }))
  .build();

const logger = new Logger('Lock');
const checkedApplications = new WeakSet<ModulesContainer>();

/**
 * Provides LockService, which `@Locked` uses too, to the whole application unless `global` is false.
 *
 * @example LockModule.forRoot({ url: 'redis://127.0.0.1:6379' })
 * @example LockModule.forRootAsync({ inject: [Config], useFactory: (config: Config) => ({ url: config.lockUrl }) })
 */
@Module({
  providers: [
    {
      provide: LockService,
      inject: [MODULE_OPTIONS_TOKEN, ModulesContainer],
      useFactory: (options: LockModuleOptions, modules: ModulesContainer) => {
        warnOfSeveralGlobalModules(modules);
        return LockService.create(options, logger);
      },
    },
  ],
  exports: [LockService],
})
export class LockModule extends ConfigurableModuleClass {}

function warnOfSeveralGlobalModules(modules: ModulesContainer): void {
  if (checkedApplications.has(modules)) return;
  checkedApplications.add(modules);
  const { length } = [...modules.values()].filter((each) => each.isGlobal && each.providers.has(LockService));
  if (length < 2) return;
  logger.warn(
    `LockModule.forRoot is called ${length} times as a global module. @Locked and LockService get the first, ` +
      'except in a module that imports another itself. Call it once, or pass global: false to the others',
  );
}
