let turn: Promise<void> | undefined;

/**
 * Resolves once the event loop has read every request that is ready. Under load, reviews are then
 * decided together and answered together, which keeps the CPU's caches warm. A lone one waits for nothing.
 */
export function endOfTurn(): Promise<void> {
  return (turn ??= new Promise((resolve) => {
    setImmediate(() => {
      turn = undefined;
      resolve();
    });
  }));
}
