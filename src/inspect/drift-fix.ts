import type * as api from '@kubernetes/client-node';
import { creationOf } from '../admission/creation.js';
import type { Drifted } from '../admission/drift-scan.js';
import type { Drift } from '../admission/engine.js';
import { applyEdits } from '../admission/patch.js';
import { isWorkload } from '../admission/request.js';
import type { PatchOperation } from '../kube/json-patch.js';
import { annotationOf, identityOf, type Owner } from '../kube/metadata.js';
import type { Pod, StatefulSet } from '../kube/objects.js';
import { asNumber, asString, type Unchecked } from '../kube/unchecked.js';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export interface Fix {
  /** For a POSIX shell. Undefined when there is only waiting to do. */
  readonly command: string | undefined;
  readonly notes: readonly string[];
}

/** The little of a drifted object that its fix depends on. A cluster may have tens of thousands. */
export interface DriftedObject {
  readonly kind: string;
  readonly name: string;
  readonly findings: readonly Drift[];
  readonly patch: readonly PatchOperation[];
  readonly pending: boolean;
  /** kubectl has kept the manifest that it came from. */
  readonly applied: boolean;
}

interface Case {
  readonly owner: Owner;
  /** The owner itself, if it is a workload and could be read. */
  readonly workload:
    (StatefulSet & Unchecked<{ spec: Pick<api.V1DeploymentSpec, 'paused'> }>) | undefined;
  readonly drifted: readonly DriftedObject[];
  /** For every kubectl command. */
  readonly options: readonly string[];
}

export function summariseDrift({ object, findings }: Drifted): DriftedObject {
  const pod: Pod = object;
  const edits = findings.flatMap(({ fix }) => (typeof fix === 'string' ? [] : fix));
  return {
    kind: asString(object.kind) ?? '',
    name: identityOf(object).name,
    findings,
    patch: applyEdits(object, edits).operations,
    pending: asString(pod.status?.phase) === 'Pending',
    applied: annotationOf(object, LAST_APPLIED) !== undefined,
  };
}

export function isRestartable({ apiVersion, kind }: Owner): boolean {
  return isWorkload(creationOf({ apiVersion, kind }, ''));
}

/** One command for an owner and all of its pods. */
export function fixFor(whole: Case): Fix {
  const findings = whole.drifted.flatMap((each) => each.findings);
  const byHand = findings.filter(({ fix }) => fix === 'manual' || fix === 'blocked');
  const remedies = [...new Set(byHand.map(({ reason }) => reason.remedy ?? reason.summary))];
  const drifted = whole.drifted.filter((each) =>
    each.findings.some(({ fix }) => fix !== 'wait' && fix !== 'manual'),
  );
  const [first] = drifted;
  if (first === undefined || byHand.some(({ fix }) => fix === 'blocked')) {
    const notes = remedies.length > 0 ? remedies : ["Berth's controller will put this right."];
    return { command: undefined, notes };
  }
  const { command, notes } = commandFor({ ...whole, drifted }, first);
  return { command, notes: [...remedies, ...notes] };
}

function commandFor(whole: Case, first: DriftedObject): Fix {
  const { owner, options, drifted } = whole;
  if (owner.kind === 'Pod') return recreate(first, options);
  if (isRestartable(owner)) return rollOut(whole);
  return {
    command: deletePods(drifted, options),
    notes: owner.kind === 'Job' ? ["A deleted pod may count against the Job's backoffLimit."] : [],
  };
}

function recreate({ name, patch, applied }: DriftedObject, options: readonly string[]): Fix {
  const pod = `pod/${name}`;
  const replaceWith = (...source: string[]): string =>
    `${kubectl(source, options)} | ${kubectl(['replace', '--force', '-f', '-'], options)}`;
  if (patch.length > 0)
    return {
      command: replaceWith(...patchWords(pod, patch), '--dry-run=client', '-o', 'json'),
      notes: [],
    };
  if (applied) return { command: replaceWith('apply', 'view-last-applied', pod), notes: [] };
  return {
    command: replaceWith('get', pod, '-o', 'json'),
    notes: [
      'This copies the pod with its node and affinity. If you have its manifest, recreate it from that.',
    ],
  };
}

function rollOut({ owner, workload, drifted, options }: Case): Fix {
  const name = `${owner.kind.toLowerCase()}/${owner.name}`;
  const template = drifted.find(({ kind }) => kind !== 'Pod');
  const pods = drifted.filter(({ kind }) => kind === 'Pod');
  const isManual = leavesPodsBehind(workload);
  // A StatefulSet's rollout waits for ever at a pod that cannot start, and a Pending pod serves nobody.
  const waitsForPending = owner.kind === 'StatefulSet' || !template;
  const byHand = pods.filter(({ pending }) => isManual || (pending && waitsForPending));
  const commands: string[] = [];
  const notes: string[] = [];
  if (template || byHand.length < pods.length) {
    if (workload?.spec?.paused === true) {
      commands.push(kubectl(['rollout', 'resume', name], options));
      notes.push('It is paused, and this resumes it.');
    }
    const words = template?.patch.length
      ? patchWords(name, template.patch)
      : ['rollout', 'restart', name];
    commands.push(kubectl(words, options));
  }
  if (byHand.length > 0) commands.push(deletePods(byHand, options));
  if (byHand.filter(({ pending }) => !pending).length > 1)
    notes.push(
      'Its update strategy does not replace every pod. To stay available, delete them one at a time.',
    );
  return { command: commands.join(' && '), notes };
}

function leavesPodsBehind(workload: StatefulSet | undefined): boolean {
  const strategy = workload?.spec?.updateStrategy;
  return strategy?.type === 'OnDelete' || (asNumber(strategy?.rollingUpdate?.partition) ?? 0) > 0;
}

function patchWords(name: string, patch: readonly PatchOperation[]): string[] {
  return ['patch', name, '--type=json', '-p', JSON.stringify(patch)];
}

function deletePods(pods: readonly DriftedObject[], options: readonly string[]): string {
  return kubectl(['delete', 'pod', '--ignore-not-found', ...pods.map(({ name }) => name)], options);
}

function kubectl(words: readonly string[], options: readonly string[]): string {
  return ['kubectl', ...words, ...options].map(quoted).join(' ');
}

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
