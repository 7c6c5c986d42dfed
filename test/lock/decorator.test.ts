/* eslint-disable @typescript-eslint/require-await, @typescript-eslint/no-unused-vars */
import * as nest from '@nestjs/common';
import { Body, Controller, Get, HttpCode, Injectable, Param, Post, Query, UseGuards } from '@nestjs/common';
import { ApiOperation, DocumentBuilder, SwaggerModule } from '@nestjs/swagger';
import { Test } from '@nestjs/testing';
import { of } from 'rxjs';
import request from 'supertest';
import {
  attachLocks,
  Locked,
  LockExceptionFilter,
  LockLostError,
  LockModule,
  LockService,
  LockTimeoutError,
  LockUsageError,
} from '../../src/lock/index.js';
import { failure } from './support.js';

const apps: nest.INestApplication[] = [];
afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));

const lockModule = () => LockModule.forRoot({ url: 'memory:', shutdownWaitMs: 0 });

async function boot(metadata: nest.ModuleMetadata) {
  const module = await Test.createTestingModule({ imports: [lockModule()], ...metadata }).compile();
  const app = module.createNestApplication({ logger: false });
  apps.push(app);
  return app.init();
}

/** Another library's decorator, which hides the parameters. */
const Wrapped = (): MethodDecorator => (_prototype, _name, descriptor: PropertyDescriptor) => {
  const method = descriptor.value;
  descriptor.value = function (this: unknown, ...args: unknown[]) {
    return method.apply(this, args);
  };
};

describe('keys', () => {
  @Injectable()
  class Keys {
    readonly tenant = 'acme';
    #secret = 1;

    constructor(private readonly locks: LockService) {}

    private key() {
      return this.locks.current()?.key;
    }

    @Locked('lock:<productId>')
    async parameter(_note = ['a, b)', this.#secret], /* productId, */ productId?: unknown, _other?: unknown) {
      return this.key();
    }

    @Locked('lock:<productId>')
    async property(..._args: unknown[]) {
      return this.key();
    }

    @Locked('lock:<productId>')
    async destructured({ productId }: { productId: string }) {
      return productId && this.key();
    }

    @Locked('<id>/<shelf>/<sku>')
    async renamed({ productId: id, place: { shelf } }: any, [, sku]: string[] = [], _user?: object) {
      return id && shelf && sku && this.key();
    }

    // Each was written as (id, user).
    @Locked('lock:<id>')
    async minified(e: unknown, t: object) {
      return e && t && this.key();
    }

    @Locked('lock:<id>')
    async bundled(id2: string, user: object) {
      return id2 && user && this.key();
    }

    @Locked('<order.product.id>/<1>/<0.buyer>')
    async paths(order: object, _n: number) {
      return order && this.key();
    }

    @Locked(function (this: Keys, id: number) {
      return `${this.tenant}:${id}`;
    })
    async computed(_id: number) {
      return this.key();
    }

    @Locked('outer:<id>')
    @Wrapped()
    @Locked('inner:<id>')
    async stacked(id: string) {
      return [this.locks.current(`outer:${id}`)?.key, this.key()];
    }
  }

  let keys: Keys;
  beforeEach(async () => {
    keys = (await boot({ providers: [Keys] })).get(Keys);
  });

  test('come from parameters, properties, paths, positions and functions', async () => {
    expect(await keys.parameter(undefined, 'p1', { productId: 'not this' })).toBe('lock:p1');
    expect(await keys.parameter(undefined, 0)).toBe('lock:0');
    expect(await keys.parameter(undefined, 7n)).toBe('lock:7');
    expect(await keys.parameter(undefined, '$&<1>')).toBe('lock:$&<1>');
    expect(await keys.property(null, 'x', { productId: 7 }, { productId: '7' })).toBe('lock:7');
    expect(await keys.destructured({ productId: 'p1' })).toBe('lock:p1');
    expect(await keys.paths({ product: { id: 'p1' }, buyer: 'ann' }, 2)).toBe('p1/2/ann');
    expect(await keys.computed(5)).toBe('acme:5');
    expect(await keys.stacked('p1')).toEqual(['outer:p1', 'inner:p1']);
  });

  test('take a destructured name to mean what it means in the method', async () => {
    const order = { id: 'the order', productId: 'p1', place: { shelf: 3 } };
    const user = { shelf: 'not this', sku: 'nor this' };
    expect(await keys.renamed(order, ['s0', 's1'], user)).toBe('p1/3/s1');
    await expect(keys.renamed(order, [], user)).rejects.toThrow(/<sku> has no value/);
  });

  test('are not taken from another argument when a compiler may have renamed the parameter', async () => {
    await expect(keys.minified('p1', { id: 'ann' })).rejects.toThrow(/may be the parameter "e".*<0>/);
    await expect(keys.bundled('p1', { id: 'ann' })).rejects.toThrow(/may be the parameter "id2"/);
    expect(await keys.minified({ id: 'p1' }, {})).toBe('lock:p1');
    expect(await keys.minified('p1', { id: 'p1' })).toBe('lock:p1');
  });

  test.each([
    ['missing', () => keys.parameter(undefined, undefined, { productId: 'not this' }), /has no value/],
    ['empty', () => keys.parameter(undefined, ''), /has no value/],
    ['unknown', () => keys.property('p1'), /Keys.property: <productId> is neither.*<0>/],
    ['ambiguous', () => keys.property({ productId: 'a' }, { productId: 'b' }), /ambiguous.*<0.id>/],
    ['an object', () => keys.parameter(undefined, ['p1']), /of type object/],
    ['NaN', () => keys.parameter(undefined, NaN), /is NaN/],
    ['a broken path', () => keys.paths({}, 1), /<order.product.id> has no value/],
  ])('are never guessed when a value is %s', async (_what, call, message) => {
    const error = await failure(call());
    expect(error).toBeInstanceOf(LockUsageError);
    expect(error.message).toMatch(message);
  });

  test.each(['lock:<id', 'lock:id>', 'lock:<>', 'lock:<a..b>', 'lock:${id}', ''])(
    '%p is refused at once',
    (key) => {
      expect(() => Locked(key)(Keys.prototype, 'key', { value: () => undefined })).toThrow(LockUsageError);
    },
  );
});

describe('on a controller', () => {
  const deny = { canActivate: () => false };
  const Reserve = () => nest.applyDecorators(Post('composed/:id'), Locked('lock:<id>'));

  @Controller()
  class Shop {
    constructor(private readonly locks: LockService) {}

    @Locked('lock:<productId>')
    @Post('above/:productId')
    @HttpCode(202)
    @ApiOperation({ summary: 'from above' })
    async above(@Param('productId') _id: string) {
      return this.locks.current()?.key;
    }

    @ApiOperation({ summary: 'from below' })
    @Post('below')
    @Locked('lock:<productId>')
    async below(@Body('productId') _id: string, @nest.Headers('productId') _header: string) {
      return this.locks.current()?.key;
    }

    @Reserve()
    async composed(@Param() _params: object) {
      return this.locks.current()?.key;
    }

    @Locked('a')
    @UseGuards(deny)
    @Get('guarded')
    async guarded() {}

    @Get('conflict')
    @Locked('a')
    async conflict() {
      throw new nest.ConflictException();
    }

    @Get('try')
    @Locked('lock:<productId>', { waitMs: 0, onTimeout: (error, query) => `${error.key} ${query.productId}` })
    async attempt(@Query() _query: object) {
      return 'in';
    }

    @Get('busy')
    @Locked('lock:p1', { waitMs: 0, onTimeout: () => Promise.reject(new nest.ServiceUnavailableException()) })
    async busy() {}
  }

  test('routes, guards, statuses and Swagger survive in either order', async () => {
    const app = await boot({ controllers: [Shop] });
    const http = request(app.getHttpServer());
    await http.post('/above/p1').expect(202, 'lock:p1');
    await http.post('/below').send({ productId: 'p2' }).expect(201, 'lock:p2');
    await http.post('/composed/p3').expect(201, 'lock:p3');
    await http.get('/guarded').expect(403);
    await http.get('/conflict').expect(409);
    expect(SwaggerModule.createDocument(app, new DocumentBuilder().build()).paths).toMatchObject({
      '/above/{productId}': {
        post: { summary: 'from above', operationId: 'Shop_above', parameters: [{ name: 'productId' }] },
      },
      '/below': { post: { summary: 'from below' } },
    });
    expect([Shop.prototype.below.name, Shop.prototype.below.length]).toEqual(['below', 2]);
  });

  test("onTimeout's result or error is the answer", async () => {
    const app = await boot({ controllers: [Shop] });
    await app.get(LockService).acquire('lock:p1');
    const http = request(app.getHttpServer());
    await http.get('/try?productId=p1').expect(200, 'lock:p1 p1');
    await http.get('/try?productId=p2').expect(200, 'in');
    await http.get('/busy').expect(503);
  });

  test('LockExceptionFilter answers 503 only if the work did not run, and names no key', async () => {
    @Controller()
    @nest.UseFilters(LockExceptionFilter)
    class Filtered {
      @Get('taken')
      @Locked('secret', { waitMs: 0 })
      async taken() {}

      @Get('lost')
      lost() {
        throw new LockLostError('secret', 'expired');
      }
    }
    const app = await boot({ controllers: [Filtered] });
    const http = request(app.getHttpServer());
    const refused = (message: string) =>
      http
        .get('/taken')
        .expect('Retry-After', '1')
        .expect(503, { statusCode: 503, error: 'Service Unavailable', message });
    await app.get(LockService).acquire('secret');
    await refused('The resource is busy. Try again shortly.');
    await http.get('/lost').expect(500);
    await app.get(LockService).close();
    await refused('The service is unavailable. Try again shortly.');
  });
});

describe('it locks or throws', () => {
  @Injectable()
  class Job {
    runs = 0;

    @Locked('job', { waitMs: 0, onTimeout: () => 'skipped' })
    async run(work?: () => unknown) {
      this.runs++;
      return work?.();
    }
  }

  test('when built with new', async () => {
    await boot({ providers: [Job] });
    const job = new Job();
    await expect(job.run()).rejects.toThrow(/Job.run has no LockService/);
    expect(job.runs).toBe(0);
  });

  test('when built with new and given a LockService', async () => {
    const locks = await LockService.create({ url: 'memory:' });
    expect(await attachLocks(new Job(), locks).run(() => locks.current()?.key)).toBe('job');
    expect(() => attachLocks(new Job(), Promise.resolve(locks) as any)).toThrow(LockUsageError);
  });

  test.each([
    [true, [expect.stringMatching(/forRoot is called 2 times as a global module/)]],
    [false, []],
  ])('a second module with global: %p', async (global, expected) => {
    const warnings: string[] = [];
    const logger = { log() {}, error() {}, warn: (message: string) => warnings.push(message) };
    const imports = [lockModule(), LockModule.forRoot({ url: 'memory:', keyPrefix: 'second:', global })];
    await (await Test.createTestingModule({ imports }).setLogger(logger).compile()).close();
    expect(warnings).toEqual(expected);
  });

  test('in onModuleInit, in a subclass, in another module, and when request-scoped', async () => {
    @Injectable()
    class Starter extends Job {
      held: unknown;
      @nest.Inject(LockService) locks!: LockService;
      async onModuleInit() {
        this.held = await this.run(() => this.locks.current()?.key);
      }
    }
    @Injectable({ scope: nest.Scope.REQUEST })
    class PerRequest extends Job {}
    @nest.Module({ providers: [Starter, PerRequest] })
    class Feature {}

    const app = await boot({ imports: [Feature, lockModule()] });
    expect(app.get(Starter).held).toBe('job');
    expect(await (await app.resolve(PerRequest)).run(() => app.get(LockService).current()?.key)).toBe('job');
  });

  test('each application in a process uses its own module', async () => {
    const configured = LockModule.forRootAsync({ useFactory: async () => ({ url: 'memory:' }) });
    const [one, two] = [
      await boot({ providers: [Job] }),
      await boot({ imports: [configured], providers: [Job] }),
    ];
    await one.get(LockService).acquire('job');
    expect([await one.get(Job).run(), await two.get(Job).run(() => 'ran')]).toEqual(['skipped', 'ran']);
  });

  test('an application without LockModule does not start', async () => {
    await expect(boot({ imports: [], providers: [Job] })).rejects.toThrow(/LockService/);
  });

  test("another lock's timeout inside the method is not this one's", async () => {
    const app = await boot({ providers: [Job] });
    const locks = app.get(LockService);
    await locks.acquire('other');
    const nested = () => locks.acquire('other', { waitMs: 0 });
    expect(await failure(app.get(Job).run(nested))).toBeInstanceOf(LockTimeoutError);
  });

  test('work that would run after the release is refused', async () => {
    const job = (await boot({ providers: [Job] })).get(Job);
    await expect(job.run(() => of(1))).rejects.toThrow(/Observable/);
    await expect(job.run(async function* () {})).rejects.toThrow(/generator/);
  });
});

describe('with asyncContext: false', () => {
  class Job {
    @Locked('job', { asyncContext: false, waitMs: 0, onTimeout: () => 'skipped' })
    async run(work: () => unknown) {
      return work();
    }

    @Locked('job', { asyncContext: false, maxHoldMs: 200 })
    async runBriefly(work: () => unknown) {
      return work();
    }
  }

  let locks: LockService;
  let job: Job;
  beforeEach(async () => {
    locks = await LockService.create({ url: 'memory:', shutdownWaitMs: 0 });
    job = attachLocks(new Job(), locks);
  });
  afterEach(() => locks.close());

  test('the method holds the lock until it returns or throws', async () => {
    expect(await job.run(() => locks.isLocked('job'))).toBe(true);
    expect(await locks.isLocked('job')).toBe(false);
    await expect(job.run(() => Promise.reject(new Error('failed')))).rejects.toThrow('failed');
    expect(await locks.isLocked('job')).toBe(false);
  });

  test('it is not the current lease, and re-entry works in neither direction', async () => {
    expect(await job.run(() => locks.current())).toBeUndefined();
    expect(await locks.withLock('job', () => job.run(() => 'ran'))).toBe('skipped');
    const nested = () => locks.withLock('job', () => 'ran', { waitMs: 0 });
    expect(await failure(job.run(nested))).toBeInstanceOf(LockTimeoutError);
  });

  test("a lost lease is reported, with the method's result", async () => {
    const outlastLease = () => locks.withLock('job', () => 'done');
    const error = await failure(job.runBriefly(outlastLease));
    expect(error).toBeInstanceOf(LockLostError);
    expect(error).toMatchObject({ reason: 'maxHold', result: 'done' });
  });

  test.each([
    [{ asyncContext: 'no' as any }, /asyncContext must be true or false/],
    [{ waitMS: 5 } as any, /no option "waitMS".*waitMs/],
  ])('%j is refused where the method is declared', (options, message) => {
    expect(() => Locked('job', options)(Job.prototype, 'run', { value: () => undefined })).toThrow(message);
  });
});
