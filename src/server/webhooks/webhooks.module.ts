import { Module } from '@nestjs/common';
import { BacklogController } from './backlog.controller.js';
import { BacklogService } from './backlog.service.js';
import { Deliverer } from './deliverer.js';

@Module({
  controllers: [BacklogController],
  providers: [BacklogService, Deliverer],
  exports: [BacklogService],
})
export class WebhooksModule {}
