import { Injectable } from '@nestjs/common';
import { problemOf } from './books/views.js';
import type { Command, Refusal, SuccessOf } from './rules/commands.js';
import { Batcher } from './turn/batcher.js';
import { refuseBusy, TURN_MS, type Answer, type Ticket } from './turn/ticket.js';
import { Turn } from './turn/turn.js';

/** The way in for every change to a product. */
@Injectable()
export class StockService {
  constructor(
    private readonly batcher: Batcher,
    private readonly turn: Turn,
  ) {}

  /** Runs the command in the product's next batch. */
  answer<C extends Command>(
    productId: string,
    command: C,
    isGone?: () => boolean,
  ): Promise<SuccessOf<C> | Refusal> {
    return this.batcher.submit(productId, command, isGone) as Promise<SuccessOf<C> | Refusal>;
  }

  /** The same, with a refusal thrown as a Problem. */
  async run<C extends Command>(productId: string, command: C): Promise<SuccessOf<C>> {
    return successOf<C>(productId, await this.batcher.submit(productId, command));
  }

  /** For a caller that holds the product's lock, and so must not wait on the batches that wait for it. */
  async runHoldingLock<C extends Command>(productId: string, command: C): Promise<SuccessOf<C>> {
    const answer = await new Promise<Answer>((resolve, reject) => {
      void this.playAlone(productId, { command, waitUntil: performance.now() + TURN_MS, resolve, reject });
    });
    return successOf<C>(productId, answer);
  }

  private async playAlone(productId: string, ticket: Ticket): Promise<void> {
    let batch = [ticket];
    while (batch.length > 0 && performance.now() < ticket.waitUntil) {
      batch = (await this.turn.play(productId, batch, true)).again;
    }
    refuseBusy(batch, 'The product kept changing.');
  }
}

function successOf<C extends Command>(productId: string, answer: Answer): SuccessOf<C> {
  if (answer.kind === 'refused') throw problemOf(productId, answer);
  return answer as SuccessOf<C>;
}
