type LogMethod = (fields: object, message: string) => void;

/** The part of pino that Berth uses. Log names and codes, never an object's contents. */
export interface Log {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  /** For skipping fields that are costly to build. A logger without it gets no such lines. */
  isLevelEnabled?(level: string): boolean;
  child(fields: Record<string, unknown>): Log;
}

export const silentLog: Log = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  child: () => silentLog,
};
