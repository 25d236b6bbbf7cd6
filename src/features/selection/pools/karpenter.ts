/** Karpenter's two kinds of pool. A cluster without their CRDs has none, which is not an error. */

import type * as api from '@kubernetes/client-node';
import type { Source } from '../../../cluster/source.js';
import type { StringMap } from '../../../kube/json.js';
import { identityOf, isTerminating } from '../../../kube/metadata.js';
import { labelRequirements, readRequirements } from '../../../kube/node-selector.js';
import { readAmounts } from '../../../kube/pod-requests.js';
import { clusterResource } from '../../../kube/resources.js';
import { readTaints } from '../../../kube/tolerations.js';
import {
  asMap,
  asNumber,
  asString,
  asStringMap,
  itemsOf,
  type Unchecked,
} from '../../../kube/unchecked.js';
import { isDevice, remainingOf } from './limits.js';
import type { PoolFacts, PoolRequirement, PoolSpec } from './pool.js';
import { ANY_PROVIDER, providerOf } from './providers.js';

interface NodeShape {
  requirements: (api.V1NodeSelectorRequirement & { minValues: number })[];
  taints: api.V1Taint[];
}

interface NodeClassRef {
  group: string;
  kind: string;
  name: string;
}

interface PoolShape<Spec> extends api.KubernetesObject {
  spec: Spec & { weight: number };
  status: { nodes: number; resources: StringMap; conditions: api.V1Condition[] };
}

type NodePool = Unchecked<
  PoolShape<{
    template: { metadata: api.V1ObjectMeta; spec: NodeShape & { nodeClassRef: NodeClassRef } };
    limits: StringMap;
    replicas: number;
  }>
>;

type Provisioner = Unchecked<
  PoolShape<NodeShape & { labels: StringMap; limits: { resources: StringMap } }>
>;

export const nodePoolSource: Source<PoolFacts> = {
  name: 'node-pools',
  resource: clusterResource('karpenter.sh/v1', 'NodePool', 'nodepools'),
  trim(raw: NodePool) {
    const node = raw.spec?.template?.spec;
    const provider = providerOf(asString(node?.nodeClassRef?.group) ?? '');
    const labels = {
      ...provider.labels,
      ...asStringMap(raw.spec?.template?.metadata?.labels),
      ...nodeClassLabel(node?.nodeClassRef),
      'karpenter.sh/nodepool': identityOf(raw).name,
      'karpenter.sh/registered': 'true',
      'karpenter.sh/initialized': 'true',
    };
    return readPool(raw, node, labels, {
      kind: 'NodePool',
      limits: asMap(raw.spec?.limits),
      wellKnown: provider.wellKnown,
      inactive: whyInactive(raw),
      assumedReady: isManifest(raw),
    });
  },
};

export const provisionerSource: Source<PoolFacts> = {
  name: 'provisioners',
  resource: clusterResource('karpenter.sh/v1alpha5', 'Provisioner', 'provisioners'),
  trim(raw: Provisioner) {
    const labels = {
      ...asStringMap(raw.spec?.labels),
      'karpenter.sh/provisioner-name': identityOf(raw).name,
    };
    return readPool(raw, raw.spec, labels, {
      kind: 'Provisioner',
      wellKnown: ANY_PROVIDER,
      limits: asMap(raw.spec?.limits?.resources),
      inactive: isTerminating(raw) ? 'is being deleted' : undefined,
    });
  },
};

/** `node` has the requirements and taints. Pods need not tolerate its `startupTaints`. */
function readPool(
  raw: NodePool | Provisioner,
  node: Unchecked<NodeShape> | null | undefined,
  labels: StringMap,
  particulars: Pick<PoolSpec, 'kind' | 'limits' | 'wellKnown' | 'inactive' | 'assumedReady'>,
): PoolFacts {
  const { name, uid } = identityOf(raw);
  const stored = itemsOf(node?.requirements);
  const requirements: PoolRequirement[] = readRequirements(stored).map((requirement, index) => ({
    ...requirement,
    minValues: asNumber(stored[index]?.minValues),
  }));
  const usage = readAmounts({
    nodes: raw.status?.nodes,
    ...asMap(raw.status?.resources),
  });
  return {
    spec: {
      ...particulars,
      name,
      uid,
      weight: asNumber(raw.spec?.weight) ?? 0,
      requirements: [...requirements, ...labelRequirements(labels)],
      taints: readTaints(node?.taints),
      nodeSize: {},
    },
    remaining: remainingOf(particulars.limits, usage),
    devicesInUse: [...usage].flatMap(([resource, used]) =>
      isDevice(resource) && used > 0n ? [resource] : [],
    ),
  };
}

function nodeClassLabel(reference: Unchecked<NodeClassRef> | null | undefined): StringMap {
  const [group, kind, name] = [reference?.group, reference?.kind, reference?.name].map(asString);
  return group && kind && name ? { [`${group}/${kind.toLowerCase()}`]: name } : {};
}

/** A stored NodePool has a uid, and is not Ready until Karpenter says so. */
function isManifest(nodePool: NodePool): boolean {
  return identityOf(nodePool).uid === '' && itemsOf(nodePool.status?.conditions).length === 0;
}

function whyInactive(nodePool: NodePool): string | undefined {
  if (isTerminating(nodePool)) return 'is being deleted';
  if (asNumber(nodePool.spec?.replicas) !== undefined) return 'is static: it has spec.replicas';
  const isReady = itemsOf(nodePool.status?.conditions).some(
    (condition) => asString(condition.type) === 'Ready' && asString(condition.status) === 'True',
  );
  return isReady || isManifest(nodePool) ? undefined : 'is not Ready';
}
