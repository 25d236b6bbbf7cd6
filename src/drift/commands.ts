/** A plan as kubectl commands. */
import type * as api from '@kubernetes/client-node';
import type { PatchOperation } from '../kube/json-patch.js';
import type { Owner } from '../kube/metadata.js';
import type { StatefulSet } from '../kube/objects.js';
import { asNumber, type Unchecked } from '../kube/unchecked.js';
import { isRestartable, type Action, type DriftedObject, type Plan } from './plan.js';

export interface Fix {
  /** For a POSIX shell. Undefined when no command would help. */
  readonly command: string | undefined;
  readonly notes: readonly string[];
}

interface Target {
  readonly owner: Owner;
  /** The owner itself, if it is a workload and could be read. */
  readonly workload:
    (StatefulSet & Unchecked<{ spec: Pick<api.V1DeploymentSpec, 'paused'> }>) | undefined;
  /** For every kubectl command. */
  readonly options: readonly string[];
}

/** A dry run under the pod's own name would fail, because the pod still exists. */
const RENAME = JSON.stringify({
  metadata: { name: null, generateName: 'dry-run-', resourceVersion: null },
});

/** One command for an owner and all of its pods. */
export function fixFor({ action, notes }: Plan, target: Target): Fix {
  const fix = commandFor(action, target);
  return { command: fix.command, notes: [...notes, ...fix.notes] };
}

function commandFor(action: Action, target: Target): Fix {
  const { owner, options } = target;
  if (action.type === 'none') return { command: undefined, notes: [] };
  if (action.type === 'recreate') return recreate(action.pod, options);
  if (isRestartable(owner)) return rollOut(action, target);
  return {
    command: deletePods(action.pods, options),
    notes: owner.kind === 'Job' ? ["A deleted pod may count against the Job's backoffLimit."] : [],
  };
}

/** Nothing would bring a bare pod back, so it is deleted only once a dry run has accepted its replacement. */
function recreate(drifted: DriftedObject, options: readonly string[]): Fix {
  const { name, applied, hasEphemeralContainers } = drifted;
  const pod = `pod/${name}`;
  const fromManifest = applied && drifted.patch.length === 0;
  const patch: PatchOperation[] = [...drifted.patch];
  // A pod cannot be created with them.
  if (hasEphemeralContainers) patch.push({ op: 'remove', path: '/spec/ephemeralContainers' });
  const copy = patch.length > 0 ? [...patchWords(pod, patch), '--dry-run=client'] : ['get', pod];
  const source = fromManifest ? ['apply', 'view-last-applied', pod] : copy;
  const pipeTo = (...steps: string[][]): string =>
    ['printf %s "$pod"', ...steps.map((words) => kubectl([...words, '-f', '-'], options))].join(
      ' | ',
    );
  const command = [
    `pod=$(${kubectl([...source, '-o', 'json'], options)})`,
    pipeTo(
      ['patch', '--local', '--type=merge', '-p', RENAME, '-o', 'json'],
      ['create', '--dry-run=server'],
    ),
    pipeTo(['replace', '--force']),
  ].join(' && ');
  const note =
    'This copies the pod with its node and affinity. If you have its manifest, recreate it from that.';
  return { command, notes: fromManifest ? [] : [note] };
}

function rollOut(
  { template, pods }: Extract<Action, { type: 'replace' }>,
  { owner, workload, options }: Target,
): Fix {
  const name = `${owner.kind.toLowerCase()}/${owner.name}`;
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
