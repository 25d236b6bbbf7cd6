import type { Drifted } from '../admission/drift-scan.js';
import type { Source } from '../cluster/source.js';
import { controllerOf, identityOf, labelOf, type Owner } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { asString } from '../kube/unchecked.js';
import { podKindOf, replicaSets } from '../kube/workloads.js';
import {
  fixFor,
  isRestartable,
  summariseDrift,
  type Fix,
  type DriftedObject,
} from './drift-fix.js';
import type { Inspection } from './inspection.js';

export interface DriftFinding {
  readonly kind: string;
  readonly name: string;
  readonly feature: string;
  readonly reason: string;
  readonly message: string;
}

/** An owner, what is wrong with it and its pods, and the fix. This is also the shape of `-o json`. */
export interface DriftGroup extends Fix {
  readonly namespace: string;
  /** A pod without a controller is its own owner. */
  readonly owner: { readonly kind: string; readonly name: string };
  readonly findings: readonly DriftFinding[];
}

interface OwnerGroup {
  readonly namespace: string;
  readonly owner: Owner;
  readonly drifted: DriftedObject[];
}

const replicaSetOwners: Source<{ owner: Owner | undefined }> = {
  name: 'replicasets',
  resource: replicaSets,
  metadataOnly: true,
  trim: (raw) => ({ owner: controllerOf(raw) }),
};

/** Sorted by namespace, kind and name. */
export async function groupDrift(
  inspection: Inspection,
  found: AsyncIterable<Drifted>,
): Promise<DriftGroup[]> {
  const byOwner = new Map<string, OwnerGroup>();
  for await (const drifted of found) {
    const { namespace = '' } = identityOf(drifted.object);
    const owner = await ownerOf(inspection, drifted.object);
    const id = `${namespace} ${owner.kind} ${owner.name} ${owner.apiVersion}`;
    const group = byOwner.get(id) ?? { namespace, owner, drifted: [] };
    group.drifted.push(summariseDrift(drifted));
    byOwner.set(id, group);
  }
  const groups: DriftGroup[] = [];
  for (const [, group] of [...byOwner].sort(([left], [right]) => (left < right ? -1 : 1)))
    groups.push(await groupOf(inspection, group));
  return groups;
}

async function ownerOf({ reader }: Inspection, object: KubeObject): Promise<Owner> {
  const { namespace, name, uid } = identityOf(object);
  const kind = asString(object.kind) ?? '';
  const owner = kind === 'Pod' ? controllerOf(object) : undefined;
  if (owner === undefined)
    return { apiVersion: asString(object.apiVersion) ?? '', kind, name, uid };
  if (podKindOf(owner)?.resource !== replicaSets) return owner;

  const replicaSet = await reader.get(replicaSetOwners, { namespace, name: owner.name });
  if (replicaSet) return replicaSet.owner ?? owner;
  // A snapshot often lacks ReplicaSets, but a Deployment names its own after itself.
  const suffix = `-${labelOf(object, 'pod-template-hash')}`;
  return owner.name.endsWith(suffix)
    ? { ...owner, kind: 'Deployment', name: owner.name.slice(0, -suffix.length) }
    : owner;
}

async function groupOf(
  inspection: Inspection,
  { namespace, owner, drifted }: OwnerGroup,
): Promise<DriftGroup> {
  const { inventory, engine, kubectlOptions } = inspection;
  const resource = isRestartable(owner) ? podKindOf(owner)?.resource : undefined;
  const workload = resource && (await inventory.find(resource, { namespace, name: owner.name }));
  const { command, notes } = fixFor({
    owner,
    workload,
    drifted,
    options: ['-n', namespace, ...kubectlOptions],
  });
  const findings = drifted.flatMap(({ kind, name, findings: own }) =>
    own.map(({ feature, reason, detail }) => ({
      kind,
      name,
      feature,
      reason: reason.code,
      message: detail ?? reason.summary,
    })),
  );
  const audited = engine.hooks
    .filter(
      ({ scope, mode }) =>
        mode === 'audit' && findings.some(({ feature }) => feature === scope.feature),
    )
    .map(
      ({ scope }) =>
        `${scope.feature} is in audit mode, and changes nothing until its mode is enforce.`,
    );
  return {
    namespace,
    owner: { kind: owner.kind, name: owner.name },
    findings,
    command,
    notes: [...notes, ...audited],
  };
}
