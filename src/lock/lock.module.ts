import { ConfigurableModuleBuilder, Inject, Logger, Module } from '@nestjs/common';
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
 * A module whose shutdown hooks are the first of their kind to run, so that holders finish before any other module closes
 * a connection. Nest orders hooks by each module's distance from the root, whatever it imports or is imported by.
 */
function shutdownModuleAt(distance: number): new (modules: ModulesContainer) => unknown {
  @Module({})
  class LockShutdownModule {
    constructor(@Inject(ModulesContainer) private readonly modules: ModulesContainer) {
      for (const module of modules.values())
        if (module.metatype === LockShutdownModule) module.distance = distance;
    }

    async onModuleDestroy(): Promise<void> {
      await Promise.all(servicesIn(this.modules).map((locks) => locks.finishCalls()));
    }

    async onApplicationShutdown(): Promise<void> {
      await Promise.all(servicesIn(this.modules).map((locks) => locks.close()));
    }
  }
  return LockShutdownModule;
}

const servicesIn = (modules: ModulesContainer): LockService[] =>
  [...modules.values()]
    .map(({ providers }) => providers.get(LockService)?.instance)
    .filter((instance) => instance instanceof LockService);

/**
 * Provides LockService, which `@Locked` uses too, to the whole application unless `global` is false.
 *
 * @example LockModule.forRoot({ url: 'redis://127.0.0.1:6379' })
 * @example LockModule.forRootAsync({ inject: [Config], useFactory: (config: Config) => ({ url: config.lockUrl }) })
 */
@Module({
  // Nest 10 shuts down the farthest module first, and later versions the nearest.
  imports: [shutdownModuleAt(Infinity), shutdownModuleAt(-Infinity)],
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
