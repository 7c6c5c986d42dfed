const PARENT_CHECK_MS = 250;

/** Aborts when the user wants the command to end. From this call on, ending is up to the caller. */
export function watchForInterruption(): AbortSignal {
  const controller = new AbortController();
  // npm passes on the Ctrl-C that the terminal already sent, so a second signal means nothing more.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => controller.abort());

  // When npm is killed, or the shell between it and this process, no signal comes this far.
  if (process.env.npm_command) {
    const parent = process.ppid;
    setInterval(() => process.ppid === parent || controller.abort(), PARENT_CHECK_MS).unref();
  }
  return controller.signal;
}
