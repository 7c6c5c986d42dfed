import { Global, Module } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_PIPE, HttpAdapterHost } from '@nestjs/core';
import { AccessGuard } from './access.js';
import { BuyerTokens } from './buyer-tokens.js';
import { DtoPipe, StrayFieldsGuard } from './request-fields.js';
import { ProblemFilter } from './problem.filter.js';
import { PublicAnswers } from './public-answers.js';
import type { ServiceAdapter } from './service-adapter.js';
import { WhoamiController } from './whoami.controller.js';

@Global()
@Module({
  controllers: [WhoamiController],
  providers: [
    BuyerTokens,
    {
      provide: PublicAnswers,
      inject: [HttpAdapterHost],
      useFactory: (host: HttpAdapterHost<ServiceAdapter>) => host.httpAdapter.publicAnswers,
    },
    { provide: APP_GUARD, useClass: AccessGuard },
    { provide: APP_GUARD, useClass: StrayFieldsGuard },
    { provide: APP_PIPE, useClass: DtoPipe },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
  exports: [BuyerTokens, PublicAnswers],
})
export class HttpModule {}
