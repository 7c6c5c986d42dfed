// Each takes one protection out of the commit protocol, to show that the simulation would notice.
import { serveCommit, type ServeCommit } from './store-server.js';

async function isLogged(...[store, { id, base }]: Parameters<ServeCommit>) {
  const { commits } = await store.readEvents(base.productId, base.position.event + 1, Infinity);
  return commits.some(({ commitId }) => commitId === id);
}

export const withoutVersionCheck: ServeCommit = async (store, commit, isResend) => {
  if (await isLogged(store, commit, isResend)) return 'applied';
  const { position } = await store.getProducts([commit.base.productId])[0]!;
  return serveCommit(store, { ...commit, base: { ...commit.base, position } }, isResend);
};

export const withoutNotAfter: ServeCommit = (store, commit, isResend) =>
  serveCommit(store, { ...commit, notAfter: Infinity }, isResend);

/** After a lost reply it looks for the commit in the log, and takes its absence to mean that nothing was written. */
export const settlingByReading: ServeCommit = async (store, commit, isResend) => {
  if (!isResend) return serveCommit(store, commit, isResend);
  return (await isLogged(store, commit, isResend)) ? 'applied' : 'conflict';
};
