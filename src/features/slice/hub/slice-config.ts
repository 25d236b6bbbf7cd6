/** KubeSlice's SliceConfig, which lives on the hub cluster and is what people keep in Git. */
import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import type { Problem } from '../../../files/object-checks.js';
import { groupOf } from '../../../kube/custom-workloads.js';
import { isObject, valueAt, type Json, type Path } from '../../../kube/json.js';
import { namespaceNameSchema, objectNameSchema } from '../../../kube/names.js';
import type { KubeObject } from '../../../kube/objects.js';
import { asString } from '../../../kube/unchecked.js';

const GROUP = 'controller.kubeslice.io';
const EVERY_CLUSTER = '*';
const ENTRIES = ['spec', 'namespaceIsolationProfile', 'applicationNamespaces'];

export interface SliceConfig {
  readonly object: KubeObject;
  readonly name: string;
  readonly overlay: string;
  readonly clusters: readonly string[];
  readonly entries: readonly NamespaceEntry[];
}

/** An item of `applicationNamespaces`. */
export interface NamespaceEntry {
  readonly namespace: string;
  readonly clusters: readonly string[];
  readonly path: Path;
}

const text = z.string({
  error: ({ input }) =>
    (input ?? undefined) === undefined ? 'is missing' : 'must be a string; put it in quotes',
});
const clusterName = text.refine(
  (name) => name === EVERY_CLUSTER || objectNameSchema.safeParse(name).success,
  `must be the name of one cluster, or '${EVERY_CLUSTER}'`,
);
const clusterList = z.array(clusterName, 'must be a list of clusters');
const entrySchema = z.object(
  {
    namespace: text.pipe(namespaceNameSchema),
    clusters: clusterList.min(1, 'must name a cluster'),
  },
  'must be a map with namespace and clusters',
);

const schema = z.object({
  apiVersion: text.startsWith(`${GROUP}/`, `must be ${GROUP}/v1alpha1`),
  kind: z.literal('SliceConfig', 'is spelt SliceConfig'),
  metadata: z.object({ name: text.pipe(objectNameSchema) }),
  spec: z.object({
    clusters: z
      .array(
        clusterName.refine(
          (name) => name !== EVERY_CLUSTER,
          `'${EVERY_CLUSTER}' is no wildcard here; name each cluster`,
        ),
        'must be a list of clusters',
      )
      .nullish(),
    overlayNetworkDeploymentMode: z
      .enum(['single-network', 'multi-network', 'no-network'])
      .nullish(),
    // Strict, because a misspelt key here would read as a slice with no namespaces.
    namespaceIsolationProfile: z
      .strictObject({
        applicationNamespaces: z.array(entrySchema, 'must be a list').nullish(),
        allowedNamespaces: z.unknown().optional(),
        isolationEnabled: z.unknown().optional(),
      })
      .nullish(),
  }),
});

/** One that is a little off counts too, so that it is refused and not passed over. */
export function isSliceConfig(object: KubeObject): boolean {
  return (
    asString(object.kind)?.toLowerCase() === 'sliceconfig' &&
    groupOf(object).endsWith('kubeslice.io')
  );
}

/** The problem, if it does not have a SliceConfig's shape. */
export function parseSliceConfig(object: KubeObject): SliceConfig | Problem {
  const { data, error } = schema.safeParse(object);
  if (error) return problemOf(error.issues[0] as z.core.$ZodIssue);
  const { clusters, overlayNetworkDeploymentMode, namespaceIsolationProfile } = data.spec;
  const stray = strayListIn({ ...object, metadata: null, status: null }, []);
  if (stray)
    return problemAt(
      stray,
      `belongs at ${toDotPath(ENTRIES)}; check the spelling and the indentation`,
    );
  if (namespaceIsolationProfile?.applicationNamespaces?.length && !clusters?.length)
    return problemAt(
      ['spec', 'clusters'],
      'names no cluster, so no namespace would be on the slice',
    );
  return {
    object,
    name: data.metadata.name,
    overlay: overlayNetworkDeploymentMode ?? 'single-network',
    clusters: clusters ?? [],
    entries: (namespaceIsolationProfile?.applicationNamespaces ?? []).map((entry, index) => ({
      ...entry,
      path: [...ENTRIES, index],
    })),
  };
}

/** `spec` gains keys with KubeSlice's versions, so a wrong one is known by the list that is under it. */
function strayListIn(value: Json | undefined, path: Path): Path | undefined {
  if (path.at(-1) === ENTRIES.at(-1))
    return path.join('.') === ENTRIES.join('.') ? undefined : path;
  return Object.keys(isObject(value) ? value : {})
    .map((key) => strayListIn(valueAt(value, key), [...path, key]))
    .find(Boolean);
}

function problemAt(path: Path, message: string): Problem {
  return { path, message: `${toDotPath(path)}: ${message}` };
}

function problemOf(issue: z.core.$ZodIssue): Problem {
  const { path, message } = problemAt(issue.path as Path, issue.message);
  return {
    path: issue.code === 'unrecognized_keys' ? [...path, ...issue.keys.slice(0, 1)] : path,
    message,
  };
}

/** Where an entry puts its namespace on the slice. `*` is a wildcard here, and not in `spec.clusters`. */
export function clustersOf(config: SliceConfig, { clusters }: NamespaceEntry): string[] {
  const isEverywhere = clusters.includes(EVERY_CLUSTER);
  return config.clusters.filter((name) => isEverywhere || clusters.includes(name));
}

export function entriesOn(config: SliceConfig, cluster: string): NamespaceEntry[] {
  return config.entries.filter((entry) => clustersOf(config, entry).includes(cluster));
}

/** Why the hub would refuse it. `earlier` are the SliceConfigs that come before it. */
export function* refusalsOf(
  config: SliceConfig,
  earlier: readonly SliceConfig[],
): Generator<Problem> {
  yield* repeatsIn(config.clusters, (index) => ['spec', 'clusters', index]);
  const names = config.entries.map(({ namespace }) => namespace);
  yield* repeatsIn(names, (index) => [...ENTRIES, index, 'namespace']);
  for (const entry of config.entries) {
    yield* clusterRefusalsOf(config, entry);
    for (const cluster of clustersOf(config, entry)) {
      const holder = earlier.find((other) =>
        entriesOn(other, cluster).some(({ namespace }) => namespace === entry.namespace),
      );
      if (holder === undefined) continue;
      const message = `Slice ${holder.name} lists namespace ${entry.namespace} on ${cluster} too.`;
      yield { path: [...entry.path, 'namespace'], message };
    }
  }
}

function* clusterRefusalsOf(config: SliceConfig, entry: NamespaceEntry): Generator<Problem> {
  const pathTo = (index: number): Path => [...entry.path, 'clusters', index];
  yield* repeatsIn(entry.clusters, pathTo);
  for (const [index, cluster] of entry.clusters.entries()) {
    if (cluster === EVERY_CLUSTER && entry.clusters.length > 1)
      yield { path: pathTo(index), message: `'${EVERY_CLUSTER}' must stand alone.` };
    if (cluster !== EVERY_CLUSTER && !config.clusters.includes(cluster))
      yield { path: pathTo(index), message: `Cluster ${cluster} is not in spec.clusters.` };
  }
}

function repeatsIn(names: readonly string[], pathTo: (index: number) => Path): Problem[] {
  return names.flatMap((name, index) =>
    names.indexOf(name) < index ? { path: pathTo(index), message: `${name} is listed twice.` } : [],
  );
}
