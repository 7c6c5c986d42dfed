import { Module } from '@nestjs/common';
import { BacklogController } from './backlog.controller.js';
import { Deliverer } from './deliverer.js';

@Module({ controllers: [BacklogController], providers: [Deliverer] })
export class WebhooksModule {}
