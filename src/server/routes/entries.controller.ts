import { Controller, Delete, Get, Param, Post, Query, Res } from '@nestjs/common';
import type { Response } from 'express';
import type { Attribution } from '../../contract/inputs.js';
import type { EntryView, Page } from '../../contract/views.js';
import { buyerFor, CalledBy, callerOf, OpenTo, shownTo, type Caller } from '../http/access.js';
import { Describe, Problems } from '../http/describe.js';
import { sendProblem } from '../http/problem.filter.js';
import { AttributionDto, EntriesQuery, EntryDto } from '../../stock/input/inputs.js';
import { EntryQueries } from '../../stock/queries/entry-queries.js';
import { TRAITS, type Enter } from '../../stock/rules/commands.js';
import { StockService } from '../../stock/stock.service.js';
import { errorOf } from '../../stock/views.js';
import { pageOf } from '../../stock/input/schema.js';
import { AttributionOf, EntryOf } from './purchase-request.js';
import { RateLimit, type Attempt } from './rate-limit.js';
import { ENTRY } from './schemas.js';

@Controller('products/:id/entries')
export class EntriesController {
  constructor(
    private readonly stock: StockService,
    private readonly entries: EntryQueries,
    private readonly rateLimit: RateLimit,
  ) {}

  // A crowd calls this route, so it sends its own answers, as POST /seckill does.
  @Post()
  @OpenTo(TRAITS.enter.openTo)
  @Describe('Enter the draw or the waiting list', { 201: ENTRY, 200: ENTRY }, { fields: EntryDto })
  @Problems('no_waiting_list', 'unknown_variant', 'not_started', 'ended', 'rate_limited')
  @Problems('already_entered', 'waiting_list_full', 'limit_reached', 'not_eligible')
  async enter(
    @Param('id') id: string,
    @EntryOf() attempt: Attempt<Enter>,
    @Res() response: Response,
  ): Promise<void> {
    const result = await this.rateLimit.admit(attempt, () =>
      this.stock.submit(id, attempt.command, attempt.isGone),
    );
    if (result.kind === 'refused') return sendProblem(response, errorOf(id, result));
    const entry = await this.entries.viewOf(id, result);
    response.status(result.repeated ? 200 : 201).json(entryShownTo(callerOf(response), entry));
  }

  @Get()
  @OpenTo('shop')
  @Describe('List entries, oldest first', { 200: pageOf(ENTRY) })
  @Problems('no_waiting_list', 'cursor_invalid')
  list(@Param('id') id: string, @Query() query: EntriesQuery): Promise<Page<EntryView>> {
    return this.stock.listEntries(id, query);
  }

  @Get(':buyerId')
  @OpenTo('entrants')
  @Describe("Read a buyer's entry", { 200: ENTRY })
  @Problems('no_waiting_list', 'unknown_entry')
  async find(
    @Param('id') id: string,
    @Param('buyerId') buyerId: string,
    @CalledBy() caller: Caller,
  ): Promise<EntryView> {
    return entryShownTo(caller, await this.stock.getEntry(id, buyerFor(caller, buyerId)!));
  }

  @Delete(':buyerId')
  @OpenTo(TRAITS.withdraw.openTo)
  @Describe('Withdraw a waiting entry', { 204: null }, { query: AttributionDto })
  @Problems('no_waiting_list', 'unknown_entry', 'already_entered', 'ended', 'limit_reached')
  async withdraw(
    @Param('id') id: string,
    @Param('buyerId') buyerId: string,
    @CalledBy() caller: Caller,
    @AttributionOf() { actor = 'shop', reason }: Attribution,
  ): Promise<void> {
    const byBuyer = caller.role !== 'admin';
    const result = await this.stock.submit(id, {
      type: 'withdraw',
      buyerId: buyerFor(caller, buyerId)!,
      byBuyer,
      actor,
      reason,
    });
    if (result.kind === 'refused') throw errorOf(id, result);
  }
}

function entryShownTo(caller: Caller, entry: EntryView): EntryView {
  return { ...entry, order: entry.order && shownTo(caller, entry.order) };
}
