import { ApiClient } from '../cluster/api-client.js';
import { listAll } from '../cluster/inventory.js';
import { nodePoolSource, provisionerSource } from '../features/selection/pools/karpenter.js';
import { hasLabel } from '../kube/label-selector.js';
import { formatKey, identityOf, labelOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { clusterResource, namespacedResource } from '../kube/resources.js';
import { asString, itemsOf } from '../kube/unchecked.js';
import { templateOf } from '../kube/workloads.js';
import { failed, ok, warning, type CheckContext, type Result } from './result.js';

/** Karpenter 1.0 is the first to serve v1, so a cluster that serves only these has an older one. */
const OLD_POOLS = [
  clusterResource('karpenter.sh/v1beta1', 'NodePool', 'nodepools'),
  provisionerSource.resource,
];
const CONTROLLERS = {
  resource: namespacedResource('apps/v1', 'Deployment', 'deployments'),
  labels: [hasLabel('app.kubernetes.io/name', 'karpenter')],
};
const HARM = 'buys no node for a pod that load-aware placement has steered';
const REMEDY = 'Upgrade Karpenter to 1.5 or later, or set config.loadAware.enabled=false.';

/**
 * Before 1.5, Karpenter ignores a pod whose preferred node affinity names a node. It refuses both
 * `matchFields` and the hostname label, so there is no other way for Berth to write its terms.
 */
export async function checkKarpenter({
  transport,
  inventory,
  installed,
}: CheckContext): Promise<Result> {
  const { enabled, mode } = installed().config.loadAware;
  if (!enabled || mode === 'audit') return ok('Load-aware placement adds nothing to pods.');
  const client = new ApiClient(transport);
  const [servesV1, ...servesOld] = await Promise.all(
    [nodePoolSource.resource, ...OLD_POOLS].map((resource) => client.serves(resource)),
  );
  if (!servesV1) {
    return servesOld.includes(true)
      ? failed(`Karpenter is older than 1.0, and ${HARM}.`, REMEDY)
      : ok('Karpenter is not installed.');
  }

  const controllers = await listAll(inventory, CONTROLLERS);
  const releases = controllers.flatMap((each) => releaseOf(each) ?? []);
  const old = releases.find(({ major, minor }) => major < 1 || (major === 1 && minor < 5));
  if (old)
    return failed(`${old.name} is Karpenter ${old.major}.${old.minor}, which ${HARM}.`, REMEDY);
  if (releases.length > 0) return ok("Karpenter accepts load-aware placement's terms.");
  return warning(
    `Karpenter's version is not known. Before 1.5, it ${HARM}.`,
    `Look up its version. If it is older: ${REMEDY}`,
  );
}

/** From the image's tag or, for an image that is named by its digest alone, from the chart's label. */
function releaseOf(
  deployment: KubeObject,
): { name: string; major: number; minor: number } | undefined {
  const image = asString(itemsOf(templateOf(deployment)?.spec?.containers)[0]?.image) ?? '';
  const [, major, minor] =
    /:v?(\d+)\.(\d+)\.\d[^/]*$/.exec(image) ??
    /^v?(\d+)\.(\d+)/.exec(labelOf(deployment, 'app.kubernetes.io/version') ?? '') ??
    [];
  if (major === undefined) return undefined;
  const name = `Deployment ${formatKey(identityOf(deployment))}`;
  return { name, major: Number(major), minor: Number(minor) };
}
