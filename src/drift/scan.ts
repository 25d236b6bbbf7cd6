import type { Inventory } from '../cluster/inventory.js';
import type { Query, Reader } from '../cluster/source.js';
import { readLabelSelector } from '../kube/label-selector.js';
import { identityOf, isTerminating } from '../kube/metadata.js';
import type { KubeObject, Workload } from '../kube/objects.js';
import { isFinished } from '../kube/pod.js';
import { pods } from '../kube/resources.js';
import { daemonSets, deployments, statefulSets } from '../kube/workloads.js';
import { yieldToEventLoop } from '../runtime/event-loop.js';
import { creationOf } from '../admission/creation.js';
import type { Drift, Engine } from '../admission/engine.js';

export interface Drifted {
  readonly object: KubeObject;
  readonly findings: readonly Drift[];
}

export interface Scanner {
  readonly engine: Engine;
  readonly inventory: Inventory;
  readonly reader: Reader;
}

/** In every namespace, when there is none. */
export function unfinishedPods(namespace?: string): Query {
  const fields = ['Succeeded', 'Failed'].map((value) => ({
    field: 'status.phase',
    value,
    negated: true,
  }));
  return { resource: pods, namespace, fields };
}

export function workloads(namespace?: string): Query[] {
  return [deployments, statefulSets, daemonSets].map((resource) => ({ resource, namespace }));
}

/** Yields what needs attention, holding one page at a time. `onPage` is told each page's size. */
export async function* scanForDrift(
  scanner: Scanner,
  query: Query,
  onPage: (objects: number) => void = () => {},
): AsyncGenerator<Drifted> {
  for await (const page of scanner.inventory.pages(query)) {
    for (const object of page) {
      const findings = await driftOf(scanner, object);
      if (findings.length > 0) yield { object, findings };
      await yieldToEventLoop();
    }
    onPage(page.length);
  }
}

/** One object's drift, and that of the pods that it selects. */
export async function* driftWithPods(scanner: Scanner, object: Workload): AsyncGenerator<Drifted> {
  const findings = await driftOf(scanner, object);
  if (findings.length > 0) yield { object, findings };
  const labels = readLabelSelector(object.spec?.selector);
  if (labels.length > 0)
    yield* scanForDrift(scanner, { ...unfinishedPods(identityOf(object).namespace), labels });
}

/** What has finished, or is on its way out, needs nothing. */
export async function driftOf({ engine, reader }: Scanner, object: KubeObject): Promise<Drift[]> {
  if (isTerminating(object) || isFinished(object)) return [];
  return engine.drift(creationOf(object, ''), reader);
}
