/** Checks of Berth's own pods. */
import type * as api from '@kubernetes/client-node';
import { listAll } from '../cluster/inventory.js';
import { SERVICE_NAME_LABEL } from '../kube/label-keys.js';
import { hasLabel } from '../kube/label-selector.js';
import { annotationOf, formatKey, identityOf, isTerminating, labelOf } from '../kube/metadata.js';
import type { ConfigMap, Pod, Workload } from '../kube/objects.js';
import { isFinished } from '../kube/pod.js';
import { configMaps, endpointSlices, pods } from '../kube/resources.js';
import { asString, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { deployments, templateOf } from '../kube/workloads.js';
import { entriesOf, OUR_LABELS, servicesOf } from '../installation/find.js';
import { CannotCheck, failed, ok, warning, type CheckContext, type Result } from './result.js';

const CHECKSUM = 'checksum/config';

export async function checkEndpoints({ inventory, registrations }: CheckContext): Promise<Result> {
  const [service] = servicesOf(entriesOf(registrations()));
  if (service === undefined) throw new CannotCheck('Berth is not called through a Service');
  const slices: Unchecked<api.V1EndpointSlice>[] = await listAll(inventory, {
    resource: endpointSlices,
    namespace: service.namespace,
    labels: [hasLabel(SERVICE_NAME_LABEL, service.name)],
  });
  // A replica that a rollout has replaced is not missed.
  const endpoints = slices
    .flatMap((slice) => itemsOf(slice.endpoints))
    .filter(({ conditions }) => conditions?.terminating !== true);
  // An absent condition means ready.
  const ready = endpoints.filter(({ conditions }) => conditions?.ready !== false).length;
  const all = endpoints.length;
  const message = `Service ${formatKey(service)} has ${ready} of ${all} endpoints ready.`;
  const remedy = `kubectl -n ${service.namespace} describe pods -l app.kubernetes.io/name=berth, which shows what /readyz is waiting for`;
  if (all === 0)
    return failed(
      `No replica is ready. ${message}`,
      `kubectl -n ${service.namespace} describe deployment ${service.name}, which shows whether it is scaled to zero or cannot start pods`,
    );
  if (ready === 0) return failed(`No replica is ready. ${message}`, remedy);
  return ready < all ? warning(message, remedy) : ok(message);
}

/** The chart's Deployments: one, or two if the controllers have their own. */
export async function listDeployments({ inventory, installed }: CheckContext): Promise<Workload[]> {
  const { namespace, name } = installed().release;
  const all = await listAll(inventory, { resource: deployments, namespace, labels: OUR_LABELS });
  return all.filter((each) => [name, `${name}-controllers`].includes(identityOf(each).name));
}

export async function checkReplicas(context: CheckContext): Promise<Result> {
  const { inventory, installed } = context;
  const { release } = installed();
  const [deployment] = await listDeployments(context);
  const template = templateOf(deployment);
  if (template === undefined) throw new CannotCheck(`there is no Deployment ${formatKey(release)}`);
  const instance = labelOf(template, 'app.kubernetes.io/instance');
  const labels = [...OUR_LABELS, hasLabel('app.kubernetes.io/instance', instance ?? '')];
  const listed: Pod[] = await listAll(inventory, {
    resource: pods,
    namespace: release.namespace,
    labels,
  });
  const running = listed.filter(
    (pod) => annotationOf(pod, CHECKSUM) && !isTerminating(pod) && !isFinished(pod),
  );
  if (running.length === 0) throw new CannotCheck('Berth has no pods');
  const stale = running.filter(
    (pod) => annotationOf(pod, CHECKSUM) !== annotationOf(template, CHECKSUM),
  );
  const deploymentFlags = `-n ${release.namespace} deployment/${release.name}`;
  if (stale.length > 0)
    return failed(
      `${stale.length} of ${running.length} replicas run an earlier configuration, so an answer depends on which one is asked.`,
      `kubectl rollout status ${deploymentFlags}`,
    );
  const editedAt = lastEdit(await inventory.find(configMaps, release));
  return running.some(
    (pod) => Date.parse(asString(pod.metadata?.creationTimestamp) ?? '') < editedAt,
  )
    ? warning(
        'The ConfigMap was edited after some replicas had started, and they read it only once.',
        `kubectl rollout restart ${deploymentFlags}`,
      )
    : ok(`All ${running.length} replicas run the installed configuration.`);
}

/** When its data was last changed by hand. A change by the chart comes with a new checksum. */
function lastEdit(configMap: ConfigMap | undefined): number {
  const byHand = itemsOf(configMap?.metadata?.managedFields).filter(
    ({ manager, fieldsV1 }) =>
      /^kubectl-(edit|patch|replace)/.test(asString(manager) ?? '') &&
      JSON.stringify(fieldsV1).includes('f:data'),
  );
  return Math.max(...byHand.map(({ time }) => Date.parse(asString(time) ?? '')));
}
