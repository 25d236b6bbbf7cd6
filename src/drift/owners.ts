import type { Drifted } from './scan.js';
import type { Source } from '../cluster/source.js';
import { controllerOf, identityOf, labelOf, type Owner } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { asString } from '../kube/unchecked.js';
import { podKindOf, replicaSets } from '../kube/workloads.js';
import { fixFor, type Fix } from './commands.js';
import { isRestartable, planFor, summariseDrift, type DriftedObject, type Plan } from './plan.js';
import type { Inspection } from '../installation/inspection.js';

export interface DriftFinding {
  readonly kind: string;
  readonly name: string;
  readonly feature: string;
  readonly reason: string;
  readonly message: string;
  /** The feature is in audit mode here, so this is what would change. */
  readonly audited: boolean;
}

/** An owner, what is wrong with it and its pods, and the fix. This is also the shape of `-o json`. */
export interface DriftGroup extends Fix {
  readonly namespace: string;
  /** A pod without a controller is its own owner. */
  readonly owner: { readonly kind: string; readonly name: string };
  readonly findings: readonly DriftFinding[];
}

export interface OwnerPlan extends Plan {
  readonly namespace: string;
  readonly owner: Owner;
  readonly drifted: readonly DriftedObject[];
}

const replicaSetOwners: Source<{ owner: Owner | undefined }> = {
  name: 'replicasets',
  resource: replicaSets,
  metadataOnly: true,
  trim: (raw) => ({ owner: controllerOf(raw) }),
};

export async function groupDrift(
  inspection: Inspection,
  found: AsyncIterable<Drifted>,
): Promise<DriftGroup[]> {
  const groups: DriftGroup[] = [];
  for (const plan of await planDrift(inspection, found))
    groups.push(await groupOf(inspection, plan));
  return groups;
}

/** Sorted by namespace, kind and name. */
export async function planDrift(
  inspection: Inspection,
  found: AsyncIterable<Drifted>,
): Promise<OwnerPlan[]> {
  const byOwner = new Map<string, { namespace: string; owner: Owner; drifted: DriftedObject[] }>();
  for await (const drifted of found) {
    const { namespace = '' } = identityOf(drifted.object);
    const owner = await ownerOf(inspection, drifted.object);
    const id = `${namespace} ${owner.kind} ${owner.name} ${owner.apiVersion}`;
    const group = byOwner.get(id) ?? { namespace, owner, drifted: [] };
    group.drifted.push(summariseDrift(drifted));
    byOwner.set(id, group);
  }
  const guessed = inspection.configuration === 'guessed';
  return [...byOwner]
    .sort(([left], [right]) => (left < right ? -1 : 1))
    .map(([, group]) => ({ ...group, ...planFor(group.owner, group.drifted, guessed) }));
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

export async function groupOf(inspection: Inspection, plan: OwnerPlan): Promise<DriftGroup> {
  const { inventory, kubectlOptions } = inspection;
  const { namespace, owner, drifted } = plan;
  const resource = isRestartable(owner) ? podKindOf(owner)?.resource : undefined;
  const workload = resource && (await inventory.find(resource, { namespace, name: owner.name }));
  const findings = drifted.flatMap(({ kind, name, findings: own }) =>
    own.map(({ feature, reason, detail, audited }) => ({
      kind,
      name,
      feature,
      reason: reason.code,
      message: detail ?? reason.summary,
      audited,
    })),
  );
  return {
    namespace,
    owner: { kind: owner.kind, name: owner.name },
    findings,
    ...fixFor(plan, { owner, workload, options: ['-n', namespace, ...kubectlOptions] }),
  };
}
