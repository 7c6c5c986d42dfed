const PARENT_CHECK_MS = 250;
/** npm passes on the Ctrl-C that the terminal already sent, so a signal this soon after is the same one. */
const ECHO_MS = 2000;

/** Aborts at Ctrl-C, so that the caller can tidy up. Another, later on, ends the process at once. */
export function watchForInterruption(): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  const onSignal = (): void => {
    firstAt ??= performance.now();
    if (performance.now() - firstAt > ECHO_MS) process.exit(1);
    controller.abort();
  };
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, onSignal);

  // When npm is killed, or the shell between it and this process, no signal comes this far.
  if (process.env.npm_command) {
    const parent = process.ppid;
    setInterval(() => process.ppid === parent || controller.abort(), PARENT_CHECK_MS).unref();
  }
  return controller.signal;
}
