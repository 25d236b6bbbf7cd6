/** Which of the plan's steps `repair` may carry out. */
import { nextStep, type Replacement } from '../drift/plan.js';
import type { ScannedOwner } from '../drift/scan.js';
import type { Inspection } from '../installation/inspection.js';
import { identityOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import type { Resource } from '../kube/resources.js';
import { podKindOf, replicaSets } from '../kube/workloads.js';
import { hasRollout } from '../drift/rollout.js';

export interface Task extends Replacement {
  readonly resource: Resource;
  readonly workload: KubeObject;
}

export interface Assignment {
  readonly task?: Task;
  /** What is left to a person, and why. */
  readonly notes: readonly string[];
}

export function assign(inspection: Inspection, scanned: ScannedOwner): Assignment {
  const { owner, workload } = scanned;
  const step = nextStep(scanned, inspection);
  const { notes } = step;
  const leave = (why: string): Assignment => ({ notes: [...notes, why] });
  if (step.type === 'none') return { notes };
  if (step.type === 'recreate')
    return leave('It has no controller to bring it back, so repair does not delete it.');
  if (owner.kind === 'Job')
    return leave("A Job's pod would lose its work. Let it finish, or delete it yourself.");
  const resource = podKindOf({ ...owner })?.resource;
  if (resource === undefined || !(hasRollout(owner) || resource === replicaSets))
    return leave(`Berth cannot try out what a ${owner.kind} would put in a pod's place.`);
  if (workload === undefined || identityOf(workload).uid !== owner.uid)
    return leave(`Its ${owner.kind} no longer exists.`);
  if (step.paused) return leave('It is paused. Resume it, and run repair again.');
  return { task: { ...step, resource, workload }, notes };
}

export function stepsOf({ template, pods, restarts }: Task): string[] {
  if (template === undefined) return pods.map(({ name }) => `evict pod/${name}`);
  const change =
    template.patch.length > 0
      ? "take the slice's keys off its template"
      : 'have its template admitted again';
  return [restarts > 0 ? `${change}, and wait for the rollout` : change];
}
