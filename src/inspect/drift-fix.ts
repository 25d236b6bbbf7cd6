import { creationOf } from '../admission/creation.js';
import type { Drifted } from '../admission/drift-scan.js';
import type { Drift } from '../admission/engine.js';
import { applyEdits, type PatchOperation } from '../admission/patch.js';
import { isWorkload } from '../admission/request.js';
import { numberAt, stringAt, valueAt } from '../kube/json.js';
import { annotationOf, identityOf, type Owner } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export interface Fix {
  /** For a POSIX shell. Undefined when there is only waiting to do. */
  readonly command: string | undefined;
  readonly notes: readonly string[];
}

/** The little of a drifted object that its fix depends on. A cluster may have tens of thousands. */
export interface Suspect {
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
  readonly workload: KubeObject | undefined;
  readonly suspects: readonly Suspect[];
  /** For every kubectl command. */
  readonly options: readonly string[];
}

export function suspectOf({ object, findings }: Drifted): Suspect {
  const edits = findings.flatMap(({ fix }) => (typeof fix === 'string' ? [] : fix));
  return {
    kind: stringAt(object, 'kind') ?? '',
    name: identityOf(object).name,
    findings,
    patch: applyEdits(object, edits).operations,
    pending: stringAt(object, 'status', 'phase') === 'Pending',
    applied: annotationOf(object, LAST_APPLIED) !== undefined,
  };
}

export function isRestartable({ apiVersion, kind }: Owner): boolean {
  return isWorkload(creationOf({ apiVersion, kind }, ''));
}

/** One command for an owner and all of its pods. */
export function fixFor(whole: Case): Fix {
  const suspects = whole.suspects.filter(({ findings }) =>
    findings.some(({ fix }) => fix !== 'wait'),
  );
  const [first] = suspects;
  if (first === undefined)
    return { command: undefined, notes: ["Berth's controller will put this right."] };
  const { owner, options } = whole;
  if (owner.kind === 'Pod') return recreate(first, options);
  if (isRestartable(owner)) return rollOut({ ...whole, suspects });
  return {
    command: deletePods(suspects, options),
    notes: owner.kind === 'Job' ? ["A deleted pod may count against the Job's backoffLimit."] : [],
  };
}

function recreate({ name, patch, applied }: Suspect, options: readonly string[]): Fix {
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

function rollOut({ owner, workload, suspects, options }: Case): Fix {
  const name = `${owner.kind.toLowerCase()}/${owner.name}`;
  const template = suspects.find(({ kind }) => kind !== 'Pod');
  const pods = suspects.filter(({ kind }) => kind === 'Pod');
  const isManual =
    stringAt(workload, 'spec', 'updateStrategy', 'type') === 'OnDelete' ||
    (numberAt(workload, 'spec', 'updateStrategy', 'rollingUpdate', 'partition') ?? 0) > 0;
  // A StatefulSet's rollout waits for ever at a pod that cannot start, and a Pending pod serves nobody.
  const waitsForPending = owner.kind === 'StatefulSet' || !template;
  const byHand = pods.filter(({ pending }) => isManual || (pending && waitsForPending));
  const commands: string[] = [];
  const notes: string[] = [];
  if (template || byHand.length < pods.length) {
    if (valueAt(workload, 'spec', 'paused') === true) {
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

function patchWords(name: string, patch: readonly PatchOperation[]): string[] {
  return ['patch', name, '--type=json', '-p', JSON.stringify(patch)];
}

function deletePods(pods: readonly Suspect[], options: readonly string[]): string {
  return kubectl(['delete', 'pod', '--ignore-not-found', ...pods.map(({ name }) => name)], options);
}

function kubectl(words: readonly string[], options: readonly string[]): string {
  return ['kubectl', ...words, ...options].map(quoted).join(' ');
}

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
