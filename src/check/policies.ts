/** Checks of the admission policies, which work in the API server whether or not Berth is up. */
import { ApiClient } from '../cluster/api-client.js';
import { listAll } from '../cluster/inventory.js';
import { sliceSource } from '../features/slice/cluster-provider.js';
import { OUR_LABELS, policyNamesOf, readsSliceObjects } from '../installation/find.js';
import { hasLabel } from '../kube/label-selector.js';
import { validatingPolicies, validatingPolicyBindings } from '../kube/resources.js';
import { failed, ok, REAPPLY, warning, type CheckContext, type Result } from './result.js';

const GUARD_KINDS = [validatingPolicies, validatingPolicyBindings];

export async function checkPolicy(context: CheckContext): Promise<Result> {
  const { registrations, installation, transport } = context;
  if (policyNamesOf(registrations()).length === 0)
    return ok('The chart has installed no admission policy.');
  if (installation.hasPolicy instanceof Error) throw installation.hasPolicy;
  if (!installation.hasPolicy)
    return failed(
      'An admission policy or its binding is missing, so pods are refused whenever Berth is down.',
      REAPPLY,
    );
  const hasSlices = await new ApiClient(transport).serves(sliceSource.resource);
  if (hasSlices === readsSliceObjects(registrations()))
    return ok('The admission policies and their bindings exist.');
  return warning(
    hasSlices
      ? "No admission policy reads KubeSlice's Slices, so their pods may be refused while Berth is down."
      : "An admission policy reads KubeSlice's Slices, which this cluster does not serve.",
    'Run helm upgrade again, which installs that policy only where Slices are served.',
  );
}

export async function checkSliceGuard({ installed, inventory }: CheckContext): Promise<Result> {
  const { enabled, mode } = installed().config.slice;
  if (!enabled || mode === 'audit') return ok('Slices are not enforced, so there is no guard.');
  const labels = [...OUR_LABELS, hasLabel('app.kubernetes.io/component', 'slice-guard')];
  const found = await Promise.all(
    GUARD_KINDS.map((resource) => listAll(inventory, { resource, labels })),
  );
  return found.every((objects) => objects.length > 0)
    ? ok("The policy that refuses a pod on another slice's network exists, and is bound.")
    : warning(
        "The slice guard is missing, so while Berth is down a pod can start on another slice's network.",
        `Leave sliceGuard.enabled on. ${REAPPLY}`,
      );
}
