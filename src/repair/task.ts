/** The part of an owner's plan that `repair` may carry out. */
import { identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import type { Resource } from '../kube/resources.js';
import { podKindOf, replicaSets } from '../kube/workloads.js';
import type { OwnerPlan } from '../drift/owners.js';
import { isRestartable, type Action, type DriftedObject } from '../drift/plan.js';
import type { Inspection } from '../installation/inspection.js';
import { summarise } from '../runtime/summarise.js';
import { rolloutOf } from './rollout.js';

export interface Task {
  readonly resource: Resource;
  readonly workload: KubeObject;
  /** If it must change. That starts a rollout. */
  readonly template: DriftedObject | undefined;
  /** The pods that may be evicted, if the rollout does not replace them. */
  readonly pods: readonly DriftedObject[];
  readonly restarts: number;
}

export interface Assignment {
  readonly task?: Task;
  /** What is left to a person, and why. */
  readonly notes: readonly string[];
}

export async function assign({ inventory }: Inspection, plan: OwnerPlan): Promise<Assignment> {
  const { namespace, owner, action, notes } = plan;
  const leave = (why: string): Assignment => ({ notes: [...notes, why] });
  if (action.type === 'none') return { notes };
  if (action.type === 'recreate')
    return leave('It has no controller to bring it back, so repair does not delete it.');
  if (owner.kind === 'Job')
    return leave("A Job's pod would lose its work. Let it finish, or delete it yourself.");
  const resource = podKindOf(owner)?.resource;
  if (resource === undefined || !(isRestartable(owner) || resource === replicaSets))
    return leave(`Berth cannot try out what a ${owner.kind} would put in a pod's place.`);
  const workload = await inventory.find(resource, { namespace, name: owner.name });
  if (workload === undefined || identityOf(workload).uid !== owner.uid)
    return leave(`Its ${owner.kind} no longer exists.`);
  if (rolloutOf(workload).paused) return leave('It is paused. Resume it, and run repair again.');
  return withinStrategy({ resource, workload }, action, notes);
}

/** Leaves out the pods that the workload's update strategy holds back. */
function withinStrategy(
  { resource, workload }: Pick<Task, 'resource' | 'workload'>,
  action: Extract<Action, { type: 'replace' }>,
  notes: readonly string[],
): Assignment {
  const rollout = rolloutOf(workload);
  const { template } = action;
  const held = action.pods.filter(({ name }) => rollout.holds(name)).map(({ name }) => name);
  const pods = action.pods.filter(({ name }) => !rollout.holds(name));
  const restarts = template ? rollout.replaced : pods.length;
  return {
    ...((template !== undefined || pods.length > 0) && {
      task: { resource, workload, template, pods, restarts },
    }),
    notes: held[0]
      ? [
          ...notes,
          `Left for you to replace, because ${rollout.holds(held[0])}: ${summarise(held)}.`,
        ]
      : notes,
  };
}

export function stepsOf({ template, pods, restarts }: Task): string[] {
  if (template === undefined) return pods.map(({ name }) => `evict pod/${name}`);
  const change =
    template.patch.length > 0
      ? "take the slice's keys off its template"
      : 'have its template admitted again';
  return [restarts > 0 ? `${change}, and wait for the rollout` : change];
}
