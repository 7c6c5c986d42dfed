import { Global, Module } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_PIPE } from '@nestjs/core';
import { AccessGuard } from './access.js';
import { BuyerTokens } from './buyer-tokens.js';
import { DtoPipe } from './dto.pipe.js';
import { ProblemFilter } from './problem.filter.js';
import { StrayFieldsGuard } from './stray-fields.js';
import { WhoamiController } from './whoami.controller.js';

@Global()
@Module({
  controllers: [WhoamiController],
  providers: [
    BuyerTokens,
    { provide: APP_GUARD, useClass: AccessGuard },
    { provide: APP_GUARD, useClass: StrayFieldsGuard },
    { provide: APP_PIPE, useClass: DtoPipe },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
  exports: [BuyerTokens],
})
export class HttpModule {}
