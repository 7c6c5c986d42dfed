import { ConfigurableModuleBuilder, Module } from '@nestjs/common';
import { LockService } from './lock.service.js';
import type { LockModuleOptions } from './options.js';

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<LockModuleOptions>()
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createLockOptions')
  .setExtras({ global: true }, (definition, { global }) => ({ ...definition, global }))
  .build();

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
      inject: [MODULE_OPTIONS_TOKEN],
      useFactory: (options: LockModuleOptions) => LockService.create(options),
    },
  ],
  exports: [LockService],
})
export class LockModule extends ConfigurableModuleClass {}
