import { setTimeout as sleep } from 'node:timers/promises';
import { Inject, Injectable, Logger, type OnApplicationShutdown, type OnModuleDestroy } from '@nestjs/common';
import { withTimeout } from '../backends/timeout.js';
import { ThrottledLogger } from '../backends/throttled-logger.js';
import { NewerFormatError } from './store/errors.js';
import { StockStore } from './store/store.js';

const RETRY_MS = 250;
/** How long start-up waits for the store. After that the application starts, and calls are busy meanwhile. */
const START_WAIT_MS = 2000;

interface StartupSteps {
  /** Runs once the store is open, and is tried again if it fails. */
  afterOpen?: () => Promise<unknown>;
  /** Called if data of a newer format is found after `start` has returned. */
  onNewerFormat?: (error: Error) => void;
}

/** Opens the store at start-up, and closes it at shutdown. */
@Injectable()
export class StartupService implements OnModuleDestroy, OnApplicationShutdown {
  done = false;
  private stopped = false;
  private readonly logger = new ThrottledLogger('Startup');

  constructor(@Inject(StockStore) private readonly store: StockStore) {}

  /** Keeps trying in the background while the store is away. It rejects only for data of a newer format. */
  start({ afterOpen, onNewerFormat }: StartupSteps = {}): Promise<void> {
    const opened = this.keepTrying(afterOpen);
    return withTimeout(START_WAIT_MS, opened, () => {
      opened.catch(onNewerFormat ?? ((error: Error) => new Logger('Startup').error(error.message)));
    });
  }

  onModuleDestroy(): void {
    this.stopped = true;
  }

  onApplicationShutdown(): Promise<void> {
    return this.store.close();
  }

  private async keepTrying(afterOpen: StartupSteps['afterOpen']): Promise<void> {
    while (!this.done && !this.stopped) {
      try {
        await this.store.open();
        await afterOpen?.();
        this.done = true;
      } catch (error) {
        if (error instanceof NewerFormatError) throw error;
        if (!this.stopped) this.logger.warn('Not ready yet', error);
        await sleep(RETRY_MS);
      }
    }
  }
}
