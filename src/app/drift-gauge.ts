import { scanForDrift, unfinishedPods } from '../drift/scan.js';
import type { Engine } from '../admission/engine.js';
import { InventoryReader } from '../cluster/inventory-reader.js';
import { liveInventory } from '../cluster/inventory.js';
import type { Controller, ControllerContext } from '../controller/controller.js';
import { sleep } from '../runtime/clock.js';
import { messageOf, UnavailableError } from '../runtime/errors.js';
import { driftMetrics } from './metrics.js';

/** Counts drifted pods now and then. It lists instead of watching, because judging a pod takes all of it. */
export function driftGauge(engine: Engine, intervalSeconds: number): Controller {
  return {
    name: 'drift',
    sources: [],
    async run(context) {
      const { clock, log, metrics, signal } = context;
      const [gauge, scans] = [
        metrics.gauge(driftMetrics.pods),
        metrics.counter(driftMetrics.scans),
      ];
      for (const result of ['completed', 'failed']) scans.inc({ result }, 0);
      try {
        while (!signal.aborted) {
          try {
            for (const [feature, pods] of await countDrift(engine, context))
              gauge.set({ feature }, pods);
            scans.inc({ result: 'completed' });
          } catch (error) {
            if (signal.aborted) return;
            scans.inc({ result: 'failed' });
            if (!(error instanceof UnavailableError)) throw error;
            // The last count stays, so that a failed scan does not resolve the alert.
            log.warn({ error: messageOf(error) }, 'drift scan failed');
          }
          await sleep(clock, intervalSeconds * 1000, signal);
        }
      } finally {
        gauge.reset();
      }
    },
  };
}

async function countDrift(
  engine: Engine,
  { client, peek, signal }: ControllerContext,
): Promise<Map<string, number>> {
  const inventory = liveInventory(client, signal);
  const scanner = { engine, inventory, reader: new InventoryReader(inventory, { peek }) };
  const counts = new Map(
    engine.hooks.flatMap((hook) => ('drift' in hook ? [[hook.scope.feature, 0]] : [])),
  );
  for await (const { findings } of scanForDrift(scanner, unfinishedPods()))
    for (const { feature } of findings) counts.set(feature, (counts.get(feature) ?? 0) + 1);
  return counts;
}
