/**
 * Compares the SliceConfigs with the rest of the repository. A namespace needs no label in Git, so one
 * that a SliceConfig misses looks just like one that was never meant for a slice. These checks tell them apart.
 */
import { diffChars } from 'diff';
import { clustersOf, entriesOn, refusalsOf } from '../../features/slice/hub/slice-config.js';
import { faultOf, type Fault } from './findings.js';
import { gateReasons } from './reasons.js';
import type { Worker } from './worker.js';

export interface NamespaceUse {
  /** Those that any object of the files is in. */
  readonly used: ReadonlySet<string>;
  /** Those that are on no slice here, and have workloads that are not excluded. */
  readonly stranded: ReadonlySet<string>;
}

export function listingFaultsOf(worker: Worker, use: NamespaceUse): Fault[] {
  const { configs } = worker;
  const refusals = configs.flatMap((config, index) =>
    [...refusalsOf(config, configs.slice(0, index))].map(({ path, message }) =>
      faultOf(config.object, path, gateReasons['slice-config-refused'], message),
    ),
  );
  return [...refusals, ...misspeltOf(worker, use), ...listedElsewhereOf(worker, use)];
}

/** Those that are listed for this cluster, and that nothing else names. Other repositories may fill them. */
export function unknownNamespacesOf({ created }: Worker, { used }: NamespaceUse): string[] {
  return [...created].filter((name) => !used.has(name));
}

function* misspeltOf(worker: Worker, use: NamespaceUse): Generator<Fault> {
  const { cluster, configs } = worker;
  const unknown = new Set(unknownNamespacesOf(worker, use));
  for (const config of configs) {
    for (const { namespace, path } of entriesOn(config, cluster)) {
      const meant =
        unknown.has(namespace) && [...use.stranded].find((name) => isSimilar(name, namespace));
      if (!meant) continue;
      const message = `Nothing else names namespace ${namespace}, and the workloads in ${meant} are on no slice. Did you mean ${meant}?`;
      yield faultOf(
        config.object,
        [...path, 'namespace'],
        gateReasons['namespace-misspelt'],
        message,
      );
    }
  }
}

function* listedElsewhereOf(
  { cluster, configs }: Worker,
  { stranded }: NamespaceUse,
): Generator<Fault> {
  for (const config of configs) {
    for (const entry of config.entries) {
      const clusters = clustersOf(config, entry);
      if (!stranded.has(entry.namespace) || clusters.length === 0 || clusters.includes(cluster))
        continue;
      const message = `Namespace ${entry.namespace} is listed for ${clusters.join(', ')} only, so its workloads on ${cluster} are off slice ${config.name}.`;
      const path = config.clusters.includes(cluster) ? entry.path : ['spec'];
      const reason = gateReasons['listed-for-other-cluster'];
      yield faultOf(config.object, [...path, 'clusters'], reason, message);
    }
  }
}

/** One has a prefix or a suffix more, or they are a slip apart: two slips, if they are long. */
function isSimilar(left: string, right: string): boolean {
  // team-a and team-b, or shop1 and shop2, are of a series.
  const seriesOf = (name: string): string => name.replace(/(-[a-z]|-?\d+)$/, '#');
  if (seriesOf(left) === seriesOf(right)) return false;
  const shorter = Math.min(left.length, right.length);
  if (shorter >= 3 && (left.includes(right) || right.includes(left))) return true;
  // A wrong letter, or two that have changed places, is one removal and one addition.
  return diffChars(left, right, { maxEditLength: shorter >= 8 ? 4 : 2 }) !== undefined;
}
