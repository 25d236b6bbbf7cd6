/** The objects that KubeSlice makes on a worker cluster, given a SliceConfig. */
import { NAMESPACE_NAME_LABEL } from '../../../kube/label-keys.js';
import { identityOf, labelOf } from '../../../kube/metadata.js';
import type { KubeObject } from '../../../kube/objects.js';
import { apiVersionOf, webhookConfigurations } from '../../../kube/resources.js';
import { asObject, asStringMap } from '../../../kube/unchecked.js';
import { sliceSource } from '../cluster-provider.js';
import { SLICE_LABEL } from '../keys.js';
import { USUAL_INJECTOR } from '../mesh/warning.js';
import { entriesOn, type SliceConfig } from './slice-config.js';

const INJECT = { 'kubeslice.io/inject': 'true' };

/** What Berth reads of the registration that KubeSlice's worker chart has installed since 1.2.0. */
export const CHART_INJECTOR = {
  apiVersion: apiVersionOf(webhookConfigurations),
  kind: webhookConfigurations.kind,
  metadata: USUAL_INJECTOR,
  webhooks: [
    {
      name: 'webhook.networkservicemesh.io',
      rules: [{ operations: ['CREATE'], resources: ['pods'] }],
      namespaceSelector: {
        matchLabels: INJECT,
        matchExpressions: [
          {
            key: NAMESPACE_NAME_LABEL,
            operator: 'NotIn',
            values: ['kube-system', 'spire', 'kubeslice-controller'],
          },
        ],
      },
    },
  ],
};

export function namespacesOn(config: SliceConfig, cluster: string): string[] {
  return entriesOn(config, cluster).map(({ namespace }) => namespace);
}

export function sliceOf(config: SliceConfig, cluster: string): KubeObject {
  const { resource, namespace } = sliceSource;
  const sliceConfig = {
    sliceOverlayNetworkDeploymentMode: config.overlay,
    namespaceIsolationProfile: { applicationNamespaces: namespacesOn(config, cluster) },
  };
  const slice = {
    apiVersion: apiVersionOf(resource),
    kind: resource.kind,
    metadata: { name: config.name, namespace },
    status: { sliceConfig },
  };
  return slice;
}

/**
 * A listed namespace once the operator has been there. It passes over one that has the slice's label
 * already, so such a namespace never gets the mesh's.
 */
export function onboarded(namespace: KubeObject, slice: string): KubeObject {
  const isOperators = identityOf(namespace).name === sliceSource.namespace;
  if (isOperators || labelOf(namespace, SLICE_LABEL) === slice) return namespace;
  const labels = { ...asStringMap(namespace.metadata?.labels), [SLICE_LABEL]: slice, ...INJECT };
  return { ...namespace, metadata: { ...asObject(namespace.metadata), labels } };
}
