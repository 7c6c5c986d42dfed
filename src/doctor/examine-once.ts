import { Logger } from '@nestjs/common';
import { loadStoreOptions } from '../config/config.js';
import type { Environment } from '../config/variables.js';
import type { Examination } from '../stock/store/services.js';
import { createStore } from '../stock/store/stores.js';

/** Examines the environment's store once, for the command line. */
export async function examineOnce(environment: Environment): Promise<Examination[]> {
  // The store would log its connection errors in the middle of the report.
  Logger.overrideLogger(false);
  const options = loadStoreOptions(environment);
  const store = await createStore(options);
  try {
    return await store.monitor.examine();
  } catch (error) {
    throw new Error(
      `${(error as Error).message}. Make sure that it is running, and check ${options.urlName}.`,
      {
        cause: error,
      },
    );
  } finally {
    await store.close();
  }
}
