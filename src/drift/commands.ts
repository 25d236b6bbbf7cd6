/** A step as kubectl commands. */
import type { PatchOperation } from '../kube/json-patch.js';
import type { Owner } from '../kube/metadata.js';
import { shellWords } from '../runtime/shell.js';
import type { Replacement, Step } from './plan.js';
import { hasRollout } from './rollout.js';
import type { ScannedObject } from './scan.js';

export interface Fix {
  /** For a POSIX shell. Undefined when no command would help. */
  readonly command: string | undefined;
  readonly notes: readonly string[];
}

/** A dry run under the pod's own name would fail, because the pod still exists. */
const RENAME = JSON.stringify({
  metadata: { name: null, generateName: 'dry-run-', resourceVersion: null },
});

/** One command for an owner and all of its pods. Every kubectl in it gets `options`. */
export function commandFor(step: Step, owner: Owner, options: readonly string[]): Fix {
  if (step.type === 'none') return { command: undefined, notes: [] };
  if (step.type === 'recreate') return recreate(step.pod, options);
  if (hasRollout(owner)) return rollOut(step, owner, options);
  return {
    command: deletePods(step.pods, options),
    notes: owner.kind === 'Job' ? ["A deleted pod may count against the Job's backoffLimit."] : [],
  };
}

/** Nothing would bring a bare pod back, so it is deleted only once a dry run has accepted its replacement. */
function recreate(drifted: ScannedObject, options: readonly string[]): Fix {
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
  { template, pods, stuck, paused }: Replacement,
  owner: Owner,
  options: readonly string[],
): Fix {
  const name = `${owner.kind.toLowerCase()}/${owner.name}`;
  const rolls = template !== undefined || stuck.length < pods.length;
  const change = template?.patch.length
    ? patchWords(name, template.patch)
    : ['rollout', 'restart', name];
  const commands = [
    ...(rolls && paused ? [kubectl(['rollout', 'resume', name], options)] : []),
    ...(rolls ? [kubectl(change, options)] : []),
    ...(stuck.length > 0 ? [deletePods(stuck, options)] : []),
  ];
  const notes = rolls && paused ? ['It is paused, and this resumes it.'] : [];
  return { command: commands.join(' && '), notes };
}

function patchWords(name: string, patch: readonly PatchOperation[]): string[] {
  return ['patch', name, '--type=json', '-p', JSON.stringify(patch)];
}

function deletePods(pods: readonly ScannedObject[], options: readonly string[]): string {
  return kubectl(['delete', 'pod', '--ignore-not-found', ...pods.map(({ name }) => name)], options);
}

function kubectl(words: readonly string[], options: readonly string[]): string {
  return shellWords(['kubectl', ...words, ...options]);
}
