import { commitTests } from './commits.js';
import { dueWorkTests } from './due-work.js';
import { entryTests } from './entries.js';
import { listTests } from './lists.js';
import { recordTests } from './records.js';
import { serviceTests } from './services.js';
import { snapshotTests } from './snapshots.js';
import { StoreRig, type StoreBackend } from './store-rig.js';

/** What every store must do. A new store runs all of it with one call of this function. */
export function storeContract(name: string, backend: StoreBackend) {
  describe(`the ${name} store`, () => {
    const rig = new StoreRig(backend);
    beforeAll(() => rig.start());
    beforeEach(() => rig.useEmptyStore());
    afterEach(() => rig.closeStores());
    afterAll(() => rig.stop());

    commitTests(rig);
    snapshotTests(rig);
    recordTests(rig);
    entryTests(rig);
    listTests(rig);
    dueWorkTests(rig);
    serviceTests(rig);
  });
}
