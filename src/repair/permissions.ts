import { isAllowed } from '../cluster/access.js';
import type { Transport } from '../cluster/transport.js';
import { identityOf } from '../kube/metadata.js';
import { pods } from '../kube/resources.js';
import { disruptionBudgets } from './budgets.js';
import type { Task } from './task.js';

/** What the tasks need and the caller may not do, as `kubectl auth can-i` takes it. */
export async function findMissingPermissions(
  transport: Transport,
  tasks: readonly Task[],
): Promise<string[]> {
  const answers = new Map<string, boolean>();
  for (const { resource, workload, template } of tasks) {
    const { namespace } = identityOf(workload);
    const needs = [
      { verb: 'create', resource: pods },
      { verb: 'create', resource: pods, subresource: 'eviction' },
      { verb: 'list', resource: disruptionBudgets },
      ...(template ? [{ verb: 'patch', resource }] : []),
    ];
    for (const need of needs) {
      const subresource = need.subresource ? ` --subresource=${need.subresource}` : '';
      const question = `${need.verb} ${need.resource.plural}${subresource} -n ${namespace}`;
      if (!answers.has(question))
        answers.set(question, await isAllowed(transport, { ...need, namespace }));
    }
  }
  return [...answers.keys()].filter((question) => !answers.get(question));
}
