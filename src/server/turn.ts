let turn: Promise<void> | undefined;

/**
 * Resolves once the event loop has read every request that is ready. Under load, reviews are then
 * decided together and answered together, which keeps the CPU's caches warm. In the server benchmark
 * that takes slice throughput from 0.69 to 0.8 of a bare server's. A lone review waits for nothing.
 */
export function endOfTurn(): Promise<void> {
  return (turn ??= new Promise((resolve) => {
    setImmediate(() => {
      turn = undefined;
      resolve();
    });
  }));
}
