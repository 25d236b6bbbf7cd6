/** Reads a repository's SliceConfigs for one worker cluster, and adds what KubeSlice would make there. */
import { ForbiddenError, orForbidden } from '../../cluster/api-errors.js';
import { loadMesh } from '../../drift/findings.js';
import { sliceSource } from '../../features/slice/cluster-provider.js';
import {
  isSliceConfig,
  parseSliceConfig,
  type SliceConfig,
} from '../../features/slice/hub/slice-config.js';
import {
  CHART_INJECTOR,
  namespacesOn,
  onboarded,
  sliceOf,
} from '../../features/slice/hub/worker.js';
import { SLICE_LABEL } from '../../features/slice/keys.js';
import { isSingleNetwork } from '../../features/slice/placement.js';
import { formatLocation, type Locator } from '../../files/locator.js';
import type { Notify } from '../../installation/find.js';
import type { Inspection } from '../../installation/inspection.js';
import { jsonEqual, valueAt, type Path } from '../../kube/json.js';
import { identityOf, labelOf } from '../../kube/metadata.js';
import type { KubeObject } from '../../kube/objects.js';
import { namespaces } from '../../kube/resources.js';
import { InputError } from '../../runtime/errors.js';

export interface Worker {
  readonly cluster: string;
  /** All of them, including those that leave this cluster out. */
  readonly configs: readonly SliceConfig[];
  /** The listed namespaces that do not exist until the operator creates them. */
  readonly created: ReadonlySet<string>;
}

/** One in the input replaces its namesake in the state. */
export async function readSliceConfigs(
  state: readonly KubeObject[],
  input: readonly KubeObject[],
  locator: Locator,
): Promise<SliceConfig[]> {
  const [stored, given] = [await readByName(state, locator), await readByName(input, locator)];
  return [...new Map([...stored, ...given]).values()];
}

async function readByName(
  objects: readonly KubeObject[],
  locator: Locator,
): Promise<Map<string, SliceConfig>> {
  const placeOf = async (object: KubeObject, path: Path): Promise<string> =>
    formatLocation(await locator.locate(object, path));
  const configs = new Map<string, SliceConfig>();
  for (const object of objects.filter(isSliceConfig)) {
    const parsed = parseSliceConfig(object);
    if ('message' in parsed)
      throw new InputError(`${await placeOf(object, parsed.path)}: ${parsed.message}`);
    const twin = configs.get(parsed.name)?.object;
    if (twin && !jsonEqual(valueAt(twin, 'spec'), valueAt(object, 'spec'))) {
      const name = ['metadata', 'name'];
      throw new InputError(
        `${await placeOf(object, name)}: a different SliceConfig ${parsed.name} is at ${await placeOf(twin, name)}; give Berth one of them`,
      );
    }
    configs.set(parsed.name, parsed);
  }
  return configs;
}

/** Undefined if there is no SliceConfig to go by. */
export async function chooseCluster(
  inspection: Inspection,
  configs: readonly SliceConfig[],
  { cluster, strict }: { readonly cluster?: string; readonly strict?: boolean },
): Promise<string | undefined> {
  const known = [...new Set(configs.flatMap(({ clusters }) => clusters))];
  const choices = known.join(', ') || 'none';
  if (cluster !== undefined) {
    if (known.includes(cluster)) return cluster;
    throw new InputError(
      configs.length === 0
        ? '--cluster is for reading a SliceConfig, and there is none in the input or the state'
        : `--cluster: no SliceConfig has "${cluster}" in spec.clusters; they have ${choices}`,
    );
  }
  const views = known.map((name) =>
    JSON.stringify(configs.map((each) => each.clusters.includes(name) && namespacesOn(each, name))),
  );
  if (new Set(views).size <= 1) return known[0];
  // The cluster's own Slices tell what admission does today, but nothing of a change to a SliceConfig.
  const slices = await Promise.all(configs.map(({ name }) => hasSlice(inspection, name)));
  if (!strict && slices.every(Boolean)) return undefined;
  throw new InputError(`the SliceConfigs differ by cluster; pass --cluster with one of ${choices}`);
}

/** `declared` holds the objects of the files. */
export async function onWorker(
  inspection: Inspection,
  { cluster, configs }: Omit<Worker, 'created'>,
  declared: readonly KubeObject[],
  notify: Notify,
): Promise<{ inspection: Inspection; worker: Worker }> {
  const objects: KubeObject[] = [];
  const created = new Set<string>();
  // The operator and whatever applies the manifest would overwrite each other's label, so it stays to be reported.
  const labelledInGit = new Set(
    declared
      .filter((each) => each.kind === namespaces.kind && !identityOf(each).uid)
      .filter((each) => labelOf(each, SLICE_LABEL) !== undefined)
      .map((each) => identityOf(each).name),
  );
  for (const config of configs) {
    // A Slice that the cluster is to lose cannot be taken out of the state, so it is emptied.
    if (config.clusters.includes(cluster) || (await hasSlice(inspection, config.name)))
      objects.push(sliceOf(config, cluster));
    for (const name of namespacesOn(config, cluster)) {
      if (labelledInGit.has(name)) continue;
      const found = await orForbidden(inspection.inventory.find(namespaces, { name }));
      if (found instanceof ForbiddenError) continue;
      if (found === undefined) created.add(name);
      const bare = { apiVersion: 'v1', kind: namespaces.kind, metadata: { name } };
      objects.push(onboarded(found ?? bare, config.name));
    }
  }
  const needsMesh = configs.some(
    ({ clusters, overlay }) => clusters.includes(cluster) && isSingleNetwork(overlay),
  );
  if (needsMesh && !inspection.cluster && !(await loadMesh(inspection)).injectors?.length) {
    notify("assuming the mesh's injector that KubeSlice's chart installs");
    objects.push(CHART_INJECTOR);
  }
  return { inspection: inspection.applying(objects), worker: { cluster, configs, created } };
}

async function hasSlice({ reader }: Inspection, name: string): Promise<boolean> {
  const slice = await orForbidden(
    reader.get(sliceSource, { namespace: sliceSource.namespace, name }),
  );
  return slice !== undefined && !(slice instanceof ForbiddenError);
}
