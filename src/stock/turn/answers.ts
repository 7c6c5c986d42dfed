import { Injectable } from '@nestjs/common';
import { Problem } from '../../http/problem.js';
import { scopedKey, type RefusalCode, type Result } from '../rules/commands.js';
import { changedSomething } from '../rules/decide.js';
import type { Position } from '../store/head.js';
import { NOT_REPLICATED, Replicas } from '../store/replicas.js';
import type { Answer, Ticket } from './ticket.js';

const NOT_A_DENIAL: RefusalCode[] = ['busy', 'idempotency_key_reused'];

/** Hands each caller its result, once that result will stay true. */
@Injectable()
export class Answers {
  constructor(private readonly replicas: Replicas) {}

  /** `position` is where the log stands after these results. Returns the deferred tickets. */
  give(productId: string, batch: Ticket[], results: Result[], position: Position): Ticket[] {
    const isDeferred = (_: unknown, i: number): boolean => results[i]!.kind === 'deferred';
    const tickets = batch.filter((ticket, i) => !isDeferred(ticket, i));
    const answers = results.filter((result) => result.kind !== 'deferred');
    const resolveAll = (): void => tickets.forEach((ticket, i) => ticket.resolve(answers[i]!));

    if (this.replicas.required > 0 && answers.some((answer, i) => acknowledges(tickets[i]!, answer))) {
      // The next turn does not wait for this.
      void this.replicas
        .hold(productId, position, deniedKeys(tickets, answers))
        .then((held) => (held ? resolveAll() : this.doubt(tickets, answers, NOT_REPLICATED)));
    } else {
      // Writing a crowd's answers takes a while, so the release of the lock goes out first.
      setImmediate(resolveAll);
    }
    return batch.filter(isDeferred);
  }

  /** For results whose commit may or may not last. */
  doubt(tickets: Ticket[], results: Result[], cause: string): void {
    tickets.forEach((ticket, i) => {
      const result = results[i]!;
      if (!changedSomething(ticket.command, result)) return ticket.reject(Problem.busy(cause));
      const detail = `${cause} This may have taken effect: repeat it, with the same Idempotency-Key if it had one.`;
      ticket.reject(
        new Problem('outcome_unknown', detail, 'order' in result ? { orderId: result.order?.id } : {}),
      );
    });
  }
}

/** A keyed refusal counts too: it tells the caller that an earlier try left no order. */
function acknowledges({ command }: Ticket, answer: Answer): boolean {
  if (answer.kind !== 'refused') return true;
  return (
    answer.order !== undefined || (answer.code !== 'unknown_product' && scopedKey(command) !== undefined)
  );
}

/** The keys that these answers call unused. A batch that wrote needs none checked: its commit proves the server. */
function deniedKeys(tickets: Ticket[], answers: Answer[]): string[] {
  if (answers.some((answer, i) => changedSomething(tickets[i]!.command, answer))) return [];
  return answers.flatMap((answer, i) => {
    const denies = answer.kind === 'refused' && !answer.order && !NOT_A_DENIAL.includes(answer.code);
    return (denies && scopedKey(tickets[i]!.command)) || [];
  });
}
