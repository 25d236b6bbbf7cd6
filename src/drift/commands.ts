/** A plan as a shell command: `berth repair` for whatever that can do, and kubectl for the rest. */
import { objectPath } from '../cluster/api-paths.js';
import type { Inspection } from '../installation/inspection.js';
import { hasOwnManifest } from '../kube/applied.js';
import { pods } from '../kube/resources.js';
import { admissionRemovalsOf } from './new-pod.js';
import type { ObservedOwner } from './observe.js';
import { isForRepair, type Plan } from './plan.js';

export interface Fix {
  /** For a POSIX shell. Undefined when no command would help. */
  readonly command: string | undefined;
  readonly notes: readonly string[];
}

export type CommandContext = Pick<Inspection, 'kubectlOptions' | 'configFile'>;

/** A dry run under the pod's own name would fail, because the pod still exists. */
const RENAME = JSON.stringify({
  metadata: { name: null, generateName: 'dry-run-', resourceVersion: null },
});

/** One command for an owner and all of its pods. */
export function commandFor(plan: Plan, observed: ObservedOwner, context: CommandContext): Fix {
  const { namespace, owner } = observed;
  const options = ['-n', namespace, ...context.kubectlOptions];
  const name = `${owner.kind.toLowerCase()}/${owner.name}`;
  const config = context.configFile === undefined ? [] : ['--config', context.configFile];
  const repair = commandOf(['berth', 'repair', name, ...options, ...config, '--yes']);
  if (isForRepair(plan)) return { command: repair, notes: [] };
  if (plan.method === 'recreate') return recreate(observed, options);
  if (plan.method === 'resume')
    return {
      command: `${kubectl(['rollout', 'resume', name], options)} && ${repair}`,
      notes: ['It is paused, and this resumes it.'],
    };
  if (plan.method !== 'interrupt') return { command: undefined, notes: [] };
  return {
    command: plan.evictions.map((pod) => evict(namespace, pod.name, options)).join(' && '),
    notes: owner.kind === 'Job' ? ["An evicted pod may count against the Job's backoffLimit."] : [],
  };
}

/** Nothing would bring a bare pod back, so it is deleted only once a dry run has accepted its replacement. */
function recreate(observed: ObservedOwner, options: readonly string[]): Fix {
  const { namespace, owner, budgets, sample = {} } = observed;
  const pod = `pod/${owner.name}`;
  const edits = observed.pods.flatMap(({ patch }) => patch);
  const fromManifest = hasOwnManifest(sample) && edits.length === 0;
  const patch = [...edits, ...admissionRemovalsOf(sample)];
  const copy =
    patch.length > 0
      ? ['patch', pod, '--type=json', '-p', JSON.stringify(patch), '--dry-run=client']
      : ['get', pod];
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
    // `replace` would not ask its budget.
    ...(budgets?.length === 0 ? [] : [evict(namespace, owner.name, options, '?dryRun=All')]),
    pipeTo(['replace', '--force']),
  ].join(' && ');
  const note =
    'This copies the pod with its node and affinity. If you have its manifest, recreate it from that.';
  return { command, notes: fromManifest ? [] : [note] };
}

/** `kubectl delete` would ignore disruption budgets, and kubectl has no verb for evicting one pod. */
function evict(namespace: string, name: string, options: readonly string[], query = ''): string {
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
  const path = `${objectPath(pods, { namespace, name })}/eviction${query}`;
  const body = commandOf(['printf', '%s', JSON.stringify(eviction)]);
  return `${body} | ${kubectl(['create', '--raw', path, '-f', '-'], options)}`;
}

function kubectl(words: readonly string[], options: readonly string[]): string {
  return commandOf(['kubectl', ...words, ...options]);
}

function commandOf(words: readonly string[]): string {
  return words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(' ');
}
