/** Karpenter's two kinds of pool. A cluster without their CRDs has none, which is not an error. */

import type { Source } from '../../cluster/source.js';
import {
  arrayAt,
  numberAt,
  objectAt,
  stringAt,
  stringMapAt,
  valueAt,
  type JsonObject,
  type StringMap,
} from '../../kube/json.js';
import { identityOf, isTerminating } from '../../kube/metadata.js';
import { readRequirements } from '../../kube/node-selector.js';
import { readAmounts } from '../../kube/pod-requests.js';
import { clusterResource } from '../../kube/resources.js';
import { readTaints } from '../../kube/tolerations.js';
import { labelRequirements } from './labels.js';
import { reachedLimit, type PoolFacts, type PoolRequirement, type PoolSpec } from './pool.js';

export const nodePoolSource: Source<PoolFacts> = {
  name: 'node-pools',
  resource: clusterResource('karpenter.sh/v1', 'NodePool', 'nodepools'),
  trim(raw) {
    const node = valueAt(raw, 'spec', 'template', 'spec');
    const labels = {
      ...stringMapAt(raw, ['spec', 'template', 'metadata', 'labels']),
      ...nodeClassLabel(valueAt(node, 'nodeClassRef')),
      'karpenter.sh/nodepool': identityOf(raw).name,
      'karpenter.sh/registered': 'true',
      'karpenter.sh/initialized': 'true',
    };
    return readPool(raw, node, labels, {
      kind: 'NodePool',
      limits: objectAt(raw, 'spec', 'limits') ?? {},
      inactive: whyInactive(raw),
    });
  },
};

export const provisionerSource: Source<PoolFacts> = {
  name: 'provisioners',
  resource: clusterResource('karpenter.sh/v1alpha5', 'Provisioner', 'provisioners'),
  trim(raw) {
    const labels = {
      ...stringMapAt(raw, ['spec', 'labels']),
      'karpenter.sh/provisioner-name': identityOf(raw).name,
    };
    return readPool(raw, valueAt(raw, 'spec'), labels, {
      kind: 'Provisioner',
      limits: objectAt(raw, 'spec', 'limits', 'resources') ?? {},
      inactive: isTerminating(raw) ? 'is being deleted' : undefined,
    });
  },
};

/** `node` has the requirements and taints. Pods need not tolerate its `startupTaints`. */
function readPool(
  raw: JsonObject,
  node: unknown,
  labels: StringMap,
  particulars: Pick<PoolSpec, 'kind' | 'limits' | 'inactive'>,
): PoolFacts {
  const { name, uid } = identityOf(raw);
  const requirements: PoolRequirement[] = readRequirements(node, 'requirements').map(
    (requirement, index) => ({
      ...requirement,
      minValues: numberAt(node, 'requirements', index, 'minValues'),
    }),
  );
  const usage = readAmounts({
    nodes: valueAt(raw, 'status', 'nodes'),
    ...objectAt(raw, 'status', 'resources'),
  });
  return {
    spec: {
      ...particulars,
      name,
      uid,
      weight: numberAt(raw, 'spec', 'weight') ?? 0,
      requirements: [...requirements, ...labelRequirements(labels)],
      taints: readTaints(node, 'taints'),
      nodeSize: {},
    },
    reached: reachedLimit(particulars.limits, usage),
  };
}

function nodeClassLabel(reference: unknown): StringMap {
  const [group, kind, name] = ['group', 'kind', 'name'].map((field) => stringAt(reference, field));
  return group && kind && name ? { [`${group}/${kind.toLowerCase()}`]: name } : {};
}

function whyInactive(nodePool: JsonObject): string | undefined {
  if (isTerminating(nodePool)) return 'is being deleted';
  if (numberAt(nodePool, 'spec', 'replicas') !== undefined)
    return 'is static: it has spec.replicas';
  const isReady = arrayAt(nodePool, 'status', 'conditions').some(
    (condition) =>
      stringAt(condition, 'type') === 'Ready' && stringAt(condition, 'status') === 'True',
  );
  return isReady ? undefined : 'is not Ready';
}
