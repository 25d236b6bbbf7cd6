/** Workloads and pods, each listed once, grouped by owner, with their findings. */
import type { Drift } from '../admission/engine.js';
import { applyEdits } from '../admission/patch.js';
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { InventoryReader } from '../cluster/inventory-reader.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { namespaceSource } from '../cluster/namespaces.js';
import { Snapshot } from '../cluster/snapshot.js';
import type { Query, Reader, Source } from '../cluster/source.js';
import { findWorkloadOwner } from '../cluster/workload-owner.js';
import { sliceSource } from '../features/slice/cluster-provider.js';
import type { PodSliceState } from '../features/slice/mesh/state.js';
import type { Inspection } from '../installation/inspection.js';
import type { PatchOperation } from '../kube/json-patch.js';
import { readLabelSelector } from '../kube/label-selector.js';
import { controllerOf, identityOf, labelOf, type Key, type Owner } from '../kube/metadata.js';
import type { KubeObject, Pod, Workload } from '../kube/objects.js';
import { pods, type Resource } from '../kube/resources.js';
import { asObject, asString, itemsOf } from '../kube/unchecked.js';
import {
  podKindOf,
  podTemplateOf,
  replicaSets,
  replicationControllers,
} from '../kube/workloads.js';
import { InputError } from '../runtime/errors.js';
import { judge, loadMesh, type DriftContext, type Judgement } from './findings.js';
import { podFactsOf, type PodFacts } from './pod-facts.js';
import { ROLLING_KINDS } from './rollout.js';

export interface Scanner extends DriftContext {
  readonly inventory: Inventory;
  /** For a caller that only counts pods. Workloads are then neither listed nor judged. */
  readonly podsOnly?: boolean;
}

/** The name under which `repair` writes. */
export const REPAIR_MANAGER = 'berth-repair';

/** A pod, or a workload with the facts of its template. Only the fields that planning needs, to save memory. */
export interface ScannedObject extends PodFacts {
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  /** Empty if it is healthy. */
  readonly findings: readonly Drift[];
  /** Only a pod has one, and only until it is deleted. */
  readonly slice?: PodSliceState | undefined;
  /** The edits that it needs. With none, admitting it again is enough. */
  readonly patch: readonly PatchOperation[];
}

/** A workload with its unfinished pods, healthy or not. A pod without a controller is its own owner. */
export interface ScannedOwner {
  readonly namespace: string;
  readonly owner: Owner;
  /** The owner as stored, if it is one of REPLACING_KINDS and still exists. */
  workload?: KubeObject | undefined;
  /** The verdict on the workload's own template. */
  template?: ScannedObject;
  readonly pods: ScannedObject[];
  /** One of its drifted pods, whole, if it has no template. */
  sample?: Pod;
}

/** The kinds whose way of replacing pods Berth knows. */
const REPLACING_KINDS: readonly Resource[] = [
  ...ROLLING_KINDS,
  replicaSets,
  replicationControllers,
];

const wholeReplicaSets: Source<KubeObject> = {
  name: 'replicasets',
  resource: replicaSets,
  trim: (raw) => raw,
};

/** In every namespace, when there is none. */
export function unfinishedPods(namespace?: string): Query {
  const fields = ['Succeeded', 'Failed'].map((value) => ({
    field: 'status.phase',
    value,
    negated: true,
  }));
  return { resource: pods, namespace, fields };
}

/** Scans one namespace, or all of them. `onProgress` is told how many more objects have been judged. */
export async function scanNamespace(
  scanner: Scanner,
  namespace: string | undefined,
  onProgress: (objects: number) => void = () => {},
): Promise<ScannedOwner[]> {
  const list = async (resource: Resource): Promise<KubeObject[]> =>
    (await listAll(scanner.inventory, { resource, namespace })).map(withoutManagedFields);
  const workloads: KubeObject[] = [];
  for (const resource of scanner.podsOnly ? [] : ROLLING_KINDS)
    workloads.push(...(await list(resource)));
  // A user who may not list ReplicaSets may still get them.
  const sets = await orForbidden(list(replicaSets));
  const listed = new Snapshot([...workloads, ...(sets instanceof ForbiddenError ? [] : sets)]);
  const owners = new OwnerGroups({ ...scanner, reader: readerOver(listed, scanner) }, listed);
  for (const workload of workloads) await owners.add(workload);
  onProgress(workloads.length);
  for await (const page of scanner.inventory.pages(unfinishedPods(namespace))) {
    for (const pod of page) await owners.add(pod);
    onProgress(page.length);
  }
  return owners.finish();
}

/** A dump that lacks a Namespace must not pass for a healthy one. On a cluster it would only be new. */
export async function assertNamespacesAreKnown(
  { reader, cluster }: Pick<Inspection, 'reader' | 'cluster'>,
  owners: readonly ScannedOwner[],
): Promise<void> {
  for (const name of cluster ? [] : new Set(owners.map(({ namespace }) => namespace)))
    if ((await reader.get(namespaceSource, { name })) === undefined)
      throw new InputError(
        `the state lacks Namespace ${name}, whose labels say what its pods need`,
      );
}

/** Scans one pod, or one workload and the pods that it selects. */
export async function scanObject(scanner: Scanner, object: Workload): Promise<ScannedOwner[]> {
  const owners = new OwnerGroups(scanner, new Snapshot([object]));
  await owners.add(object);
  const labels = readLabelSelector(object.spec?.selector);
  const query = { ...unfinishedPods(identityOf(object).namespace), labels };
  for (const pod of labels.length > 0 ? await listAll(scanner.inventory, query) : [])
    await owners.add(pod);
  return owners.finish();
}

/** Scans an owner again. Undefined if it has been deleted. */
export async function scanOwner(
  scanner: Scanner,
  { namespace, owner }: ScannedOwner,
): Promise<ScannedOwner | undefined> {
  const isSame = (other: Owner): boolean => other.kind === owner.kind && other.name === owner.name;
  const resource = replacingKindOf(owner);
  const workload = resource && (await scanner.inventory.find(resource, { namespace, ...owner }));
  if (resource && workload === undefined) return undefined;
  const owners = new OwnerGroups(scanner, new Snapshot(workload ? [workload] : []));
  if (workload && ROLLING_KINDS.includes(resource)) await owners.add(workload);
  // A custom controller need not publish a selector, so its pods are picked from the whole namespace.
  const { spec }: Workload = workload ?? {};
  const query = { ...unfinishedPods(namespace), labels: readLabelSelector(spec?.selector) };
  for (const pod of await listAll(scanner.inventory, query)) await owners.add(pod, isSame);
  const [scanned = { namespace, owner, workload, pods: [] }] = await owners.finish();
  return scanned;
}

/** It is a pod without a controller. */
export function isBare({ owner, pods: [pod] }: ScannedOwner): boolean {
  return owner.kind === 'Pod' && pod?.name === owner.name;
}

function replacingKindOf(owner: Owner): Resource | undefined {
  const resource = podKindOf({ ...owner })?.resource;
  return resource && REPLACING_KINDS.includes(resource) ? resource : undefined;
}

/** The template, if there is one, and then the pods. */
export function objectsOf({ template, pods: own }: ScannedOwner): ScannedObject[] {
  return template ? [template, ...own] : own;
}

export function hasDrift(owner: ScannedOwner): boolean {
  return objectsOf(owner).some(({ findings }) => findings.length > 0);
}

class OwnerGroups {
  readonly #scanner: Scanner;
  /** The workloads that have been read already. */
  readonly #known: Inventory;
  readonly #groups = new Map<string, ScannedOwner>();

  constructor(scanner: Scanner, known: Inventory) {
    this.#scanner = scanner;
    this.#known = known;
  }

  async add(object: KubeObject, isWanted: (owner: Owner) => boolean = () => true): Promise<void> {
    const owner = await this.#findOwner(object);
    if (!isWanted(owner)) return;
    const scanned = scannedObjectOf(object, await judge(this.#scanner, object));
    const { namespace = '' } = identityOf(object);
    const id = `${namespace} ${owner.kind} ${owner.name} ${owner.apiVersion}`;
    const group: ScannedOwner = this.#groups.get(id) ?? { namespace, owner, pods: [] };
    this.#groups.set(id, group);
    if (scanned.kind === 'Pod') group.pods.push(scanned);
    else group.template = scanned;
    if (!group.template && scanned.findings.length > 0)
      group.sample ??= withoutManagedFields(object);
  }

  /** Sorted by namespace, kind and name. */
  async finish(): Promise<ScannedOwner[]> {
    const sorted = [...this.#groups].sort(([left], [right]) => (left < right ? -1 : 1));
    for (const [, group] of this.#scanner.podsOnly ? [] : sorted) {
      const resource = replacingKindOf(group.owner);
      if (resource === undefined) continue;
      const key = { namespace: group.namespace, name: group.owner.name };
      group.workload = await this.#known.find(resource, key);
      if (group.workload || !hasDrift(group)) continue;
      const found = await orForbidden(this.#scanner.inventory.find(resource, key));
      group.workload = found instanceof ForbiddenError ? undefined : found;
    }
    return sorted.map(([, group]) => group);
  }

  async #findOwner(object: KubeObject): Promise<Owner> {
    const { namespace, name, uid } = identityOf(object);
    const [apiVersion = '', kind = ''] = [object.apiVersion, object.kind].map(asString);
    const controller = kind === 'Pod' ? controllerOf(object) : undefined;
    if (controller === undefined) return { apiVersion, kind, name, uid };
    return findWorkloadOwner(
      controller,
      (set) => this.#scanner.reader.get(wholeReplicaSets, { namespace, name: set }),
      labelOf(object, 'pod-template-hash'),
    );
  }
}

/** Answers for workloads and Slices from what has just been listed. Only a newer workload is fetched. */
function readerOver(listed: Snapshot, scanner: Scanner): Reader {
  const { reader, inventory } = scanner;
  const newer = new InventoryReader(inventory);
  return {
    list: (source) => reader.list(source),
    async get<T>(source: Source<T>, key: Key) {
      if (REPLACING_KINDS.includes(source.resource))
        return (await listed.get(source, key)) ?? newer.get(source, key);
      const statuses = source === sliceSource ? (await loadMesh(scanner)).statuses : undefined;
      return statuses ? (statuses.get(key.name)?.facts as T) : reader.get(source, key);
    },
  };
}

/** They are about half of an object's size. An entry that `repair` has yet to remove is kept. */
function withoutManagedFields(object: KubeObject): KubeObject {
  const managedFields = itemsOf(object.metadata?.managedFields).filter(
    ({ manager }) => manager === REPAIR_MANAGER,
  );
  return { ...object, metadata: { ...asObject(object.metadata), managedFields } };
}

function scannedObjectOf(object: KubeObject, { findings, slice }: Judgement): ScannedObject {
  const edits = findings.flatMap(({ fix }) => (typeof fix === 'string' ? [] : fix));
  const { name, uid } = identityOf(object);
  return {
    kind: asString(object.kind) ?? '',
    name,
    uid,
    findings,
    slice,
    patch: applyEdits(object, edits).operations,
    ...podFactsOf(podTemplateOf(object) ?? {}),
  };
}
