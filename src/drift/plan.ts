/** What to do about one owner's findings. `drift` prints it as commands, and `repair` carries it out. */
import { creationOf } from '../admission/creation.js';
import type { Drifted } from './scan.js';
import type { Drift } from '../admission/engine.js';
import { applyEdits } from '../admission/patch.js';
import { isWorkload } from '../admission/request.js';
import { LAST_APPLIED } from '../kube/applied.js';
import type { PatchOperation } from '../kube/json-patch.js';
import { annotationOf, identityOf, type Owner } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { asString, itemsOf } from '../kube/unchecked.js';

/** The little of a drifted object that its plan depends on. A cluster may have tens of thousands. */
export interface DriftedObject {
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly findings: readonly Drift[];
  /** The edits that it needs. With none, admitting it again is enough. */
  readonly patch: readonly PatchOperation[];
  readonly pending: boolean;
  /** kubectl has kept the manifest that this very pod came from. */
  readonly applied: boolean;
  readonly hasEphemeralContainers: boolean;
}

export type Action =
  | { readonly type: 'none' }
  /** A pod without a controller. */
  | { readonly type: 'recreate'; readonly pod: DriftedObject }
  /** Their controller makes new ones, from `template` once that has been put right. */
  | {
      readonly type: 'replace';
      readonly template: DriftedObject | undefined;
      readonly pods: readonly DriftedObject[];
    };

export interface Plan {
  readonly action: Action;
  /** What the action does not cover. */
  readonly notes: readonly string[];
}

export function summariseDrift({ object, findings }: Drifted): DriftedObject {
  const pod: Pod = object;
  const edits = findings.flatMap(({ fix }) => (typeof fix === 'string' ? [] : fix));
  const { name, uid } = identityOf(object);
  return {
    kind: asString(object.kind) ?? '',
    name,
    uid,
    findings,
    patch: applyEdits(object, edits).operations,
    pending: asString(pod.status?.phase) === 'Pending',
    applied: hasOwnManifest(object),
    hasEphemeralContainers: itemsOf(pod.spec?.ephemeralContainers).length > 0,
  };
}

/** A copy of a pod has the original's annotation, and its owner may have written anything there. */
function hasOwnManifest(pod: KubeObject): boolean {
  try {
    const manifest = JSON.parse(annotationOf(pod, LAST_APPLIED) ?? '{}') as KubeObject;
    const [applied, own] = [identityOf(manifest), identityOf(pod)];
    return (
      manifest.apiVersion === 'v1' &&
      manifest.kind === 'Pod' &&
      applied.name === own.name &&
      (applied.namespace || own.namespace) === own.namespace
    );
  } catch {
    return false;
  }
}

export function isRestartable({ apiVersion, kind }: Owner): boolean {
  return isWorkload(creationOf({ apiVersion, kind }, ''));
}

/** With `guessed`, the findings come from the default configuration, which may not be Berth's. */
export function planFor(owner: Owner, objects: readonly DriftedObject[], guessed: boolean): Plan {
  const findings = objects.flatMap((each) => each.findings);
  if (guessed && findings.some(({ removes }) => removes)) {
    const note =
      'The configuration was guessed, so nothing is offered that takes it off a slice. Pass --config.';
    return { action: { type: 'none' }, notes: [note] };
  }
  const notes = [...new Set(findings.flatMap((finding) => obstacleTo(finding) ?? []))];
  const fixable = objects.filter((each) =>
    each.findings.some((finding) => finding.fix !== 'wait' && obstacleTo(finding) === undefined),
  );
  const [first] = fixable;
  if (first === undefined || findings.some(({ fix }) => fix === 'blocked'))
    return {
      action: { type: 'none' },
      notes: notes.length > 0 ? notes : ["Berth's controller will put this right."],
    };
  if (owner.kind === 'Pod') return { action: { type: 'recreate', pod: first }, notes };
  const template = fixable.find(({ kind }) => kind !== 'Pod');
  const pods = fixable.filter(({ kind }) => kind === 'Pod');
  return { action: { type: 'replace', template, pods }, notes };
}

/** Why no restart would help. */
function obstacleTo({ fix, reason, feature, audited }: Drift): string | undefined {
  if (fix === 'manual' || fix === 'blocked') return reason.remedy ?? reason.summary;
  return audited
    ? `${feature} is in audit mode, so this is what would change once it is enforced.`
    : undefined;
}
