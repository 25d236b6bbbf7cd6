import type { Engine } from '../admission/engine.js';
import { configurationNamesOf, type CertsSettings } from '../certs/settings.js';
import { ForbiddenError, orForbidden, retryAfterMs } from '../cluster/api-errors.js';
import { InventoryReader } from '../cluster/inventory-reader.js';
import { liveInventory, type Inventory } from '../cluster/inventory.js';
import type { Config } from '../config/schema.js';
import type { Controller, ControllerContext } from '../controller/controller.js';
import { judge, loadMesh } from '../drift/findings.js';
import { unfinishedPods } from '../drift/scan.js';
import { SLICE_STATES, type SliceState } from '../features/slice/mesh/state.js';
import { DRIFT_GAUGE } from '../installation/controllers.js';
import { entriesOf } from '../installation/find.js';
import type { Webhook } from '../kube/objects.js';
import { webhookConfigurations } from '../kube/resources.js';
import { backoffDelay } from '../runtime/backoff.js';
import { sleep } from '../runtime/clock.js';
import { messageOf, UnavailableError } from '../runtime/errors.js';
import { yieldToEventLoop } from '../runtime/event-loop.js';
import { driftMetrics } from './metrics.js';

const RETRY = { initialMs: 2000, maxMs: 45_000 };
/** So that `berth check` hears within a minute that scans would fail, however rare they are. */
const PROBE_INTERVAL_MS = 30_000;

/** Counts drifted pods now and then. It lists instead of watching, because judging a pod takes all of it. */
export function driftGauge(engine: Engine, config: Config): Controller {
  return {
    name: DRIFT_GAUGE,
    sources: [],
    async run(context) {
      const { health, log, metrics, signal } = context;
      const [drifted, states] = [
        metrics.gauge(driftMetrics.pods),
        metrics.gauge(driftMetrics.states),
      ];
      const scans = metrics.counter(driftMetrics.scans);
      const publish = ({ byFeature, bySlice }: Counts): void => {
        for (const [feature, pods] of byFeature) drifted.set({ feature }, pods);
        states.reset();
        for (const [slice, counts] of bySlice)
          for (const state of SLICE_STATES) states.set({ slice, state }, counts.get(state) ?? 0);
      };
      for (const result of ['completed', 'failed']) scans.inc({ result }, 0);
      try {
        for (let failures = 0; !signal.aborted;) {
          let waitMs = config.drift.intervalSeconds * 1000;
          try {
            publish(await countPods(engine, config, context));
            scans.inc({ result: 'completed' });
            health.succeeded('scan');
            failures = 0;
          } catch (error) {
            if (signal.aborted) return;
            scans.inc({ result: 'failed' });
            if (!(error instanceof UnavailableError)) throw error;
            // The last count stays, so that a failed scan does not resolve the alert.
            log.warn({ error: messageOf(error) }, 'drift scan failed');
            health.failed('scan', error);
            waitMs = Math.min(
              waitMs,
              Math.max(backoffDelay(RETRY, ++failures), retryAfterMs(error)),
            );
          }
          await waitForNextScan(context, waitMs);
        }
      } finally {
        drifted.reset();
        states.reset();
      }
    },
  };
}

/** Ends early once pods cannot be listed. The scan that follows reports the cause. */
async function waitForNextScan(
  { client, clock, signal }: ControllerContext,
  ms: number,
): Promise<void> {
  for (let left = ms; !signal.aborted; left -= PROBE_INTERVAL_MS) {
    await sleep(clock, Math.min(left, PROBE_INTERVAL_MS), signal);
    if (left <= PROBE_INTERVAL_MS) return;
    try {
      await client.pages(unfinishedPods(), { signal }).next();
    } catch {
      return;
    }
  }
}

interface Counts {
  readonly byFeature: Map<string, number>;
  readonly bySlice: Map<string, Map<SliceState, number>>;
}

async function countPods(
  engine: Engine,
  config: Config,
  { client, clock, peek, signal }: ControllerContext,
): Promise<Counts> {
  const inventory = liveInventory(client, signal);
  const reader = new InventoryReader(inventory, { peek });
  const entries = await readEntries(inventory, config.certs);
  const context = { engine, reader, entries, config, clock };
  const { slices } = await loadMesh(context);
  const features = engine.hooks.filter((hook) => 'drift' in hook).map(({ scope }) => scope.feature);
  const byFeature = new Map(features.map((feature) => [feature, 0]));
  const bySlice = new Map([...slices.keys()].map((name) => [name, new Map<SliceState, number>()]));
  for await (const page of inventory.pages(unfinishedPods()))
    for (const pod of page) {
      const { findings, slice: own } = await judge(context, pod);
      for (const { feature } of findings) increment(byFeature, feature);
      if (own?.slice !== undefined) {
        // Any pod can name a slice, so only one that exists gets series of its own.
        const name = slices.has(own.slice) ? own.slice : '';
        bySlice.set(name, increment(bySlice.get(name) ?? new Map<SliceState, number>(), own.state));
      }
      await yieldToEventLoop();
    }
  return { byFeature, bySlice };
}

function increment<K>(counts: Map<K, number>, key: K): Map<K, number> {
  return counts.set(key, (counts.get(key) ?? 0) + 1);
}

/** By name, since the labels of a registration that was made by hand may be anything. */
async function readEntries(inventory: Inventory, certs: CertsSettings): Promise<Webhook[]> {
  const names = certs.webhookName === undefined ? [] : configurationNamesOf(certs);
  const found = await orForbidden(
    Promise.all(names.map((name) => inventory.find(webhookConfigurations, { name }))),
  );
  return found instanceof ForbiddenError ? [] : entriesOf(found.flatMap((each) => each ?? []));
}
