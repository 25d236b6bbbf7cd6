import { isAllowed, type Access } from '../cluster/access.js';
import type { Transport } from '../cluster/transport.js';
import { disruptionBudgets } from '../drift/budgets.js';
import { isMarked } from '../drift/hold.js';
import type { ObservedOwner } from '../drift/observe.js';
import { isForRepair, type Plan } from '../drift/plan.js';
import { pods } from '../kube/resources.js';
import { podKindOf } from '../kube/workloads.js';
import { hasRepairManager } from './field-ownership.js';

/** What the plans need and the caller may not do, as `kubectl auth can-i` takes it. */
export async function findMissingPermissions(
  transport: Transport,
  jobs: readonly { observed: ObservedOwner; plan: Plan }[],
): Promise<string[]> {
  const answers = new Map<string, boolean>();
  for (const { observed, plan } of jobs) {
    const { namespace } = observed;
    for (const need of needsOf(observed, plan)) {
      const subresource = need.subresource ? ` --subresource=${need.subresource}` : '';
      const question = `${need.verb} ${need.resource.plural}${subresource} -n ${namespace}`;
      if (!answers.has(question))
        answers.set(question, await isAllowed(transport, { ...need, namespace }));
    }
  }
  return [...answers.keys()].filter((question) => !answers.get(question));
}

function needsOf({ owner, workload }: ObservedOwner, plan: Plan): Access[] {
  const resource = podKindOf({ ...owner })?.resource;
  const writes = plan.method === 'roll' || hasRepairManager(workload) || isMarked(workload);
  const toRestart = [
    { verb: 'create', resource: pods },
    { verb: 'create', resource: pods, subresource: 'eviction' },
    { verb: 'list', resource: disruptionBudgets },
  ];
  return [
    ...(isForRepair(plan) ? toRestart : []),
    ...(writes && resource ? [{ verb: 'patch', resource }] : []),
  ];
}
