import { Redis } from 'ioredis';

type CommandError = Error & { command?: { name: string } };

/** A client of one master, direct or through Sentinel, that never uses a connection whose set-up failed. */
export class SingleMasterClient extends Redis {
  private failedSetUp: { stream: unknown; error: Error } | undefined;

  /** When SELECT is refused, ioredis only reports it and goes on with database 0. This drops that connection. */
  override emit(event: string | symbol, ...args: unknown[]): boolean {
    const error = event === 'error' ? (args[0] as CommandError) : undefined;
    if (error?.command?.name === 'select' && error.name === 'ReplyError') {
      // After a wrong password every command gets NOAUTH, and the password's error is the cause.
      if (error.message.startsWith('NOAUTH') && this.options.password) return false;
      const message = `Redis refused database ${this.options.db}: ${error.message}`;
      this.failedSetUp = { stream: this.stream, error: new Error(message) };
      this.stream.destroy();
    }
    // ioredis 5 reports a wrong password, and may still go ready for a moment as the default user.
    if (error?.command?.name === 'auth' && error.name === 'ReplyError') {
      this.failedSetUp = { stream: this.stream, error };
      this.stream.destroy();
    }
    if (!this.failedSetUp || this.failedSetUp.stream !== this.stream) return super.emit(event, ...args);
    // The rest of the handshake fails too, and those errors would hide the cause.
    if (error) return super.emit(event, this.failedSetUp.error);
    return event !== 'ready' && super.emit(event, ...args);
  }
}
