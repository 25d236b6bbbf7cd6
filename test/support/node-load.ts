import type { JsonObject } from '../../src/kube/json.js';

export interface Load {
  /** In percent of allocatable. */
  readonly cpu?: number;
  readonly memory?: number;
  /** When it was reported, in milliseconds since the epoch. */
  readonly at: number;
}

/** A Node of 10 cores and 100 GiB, and a NodeMetric that reports `load` as Koordinator's agent would. */
export function loadedNode(
  name: string,
  { cpu = 1, memory = 1, at }: Load,
): [node: JsonObject, metric: JsonObject] {
  const resources = { cpu: `${Math.round(cpu * 100)}m`, memory: `${memory}Gi` };
  return [
    {
      apiVersion: 'v1',
      kind: 'Node',
      metadata: { name },
      status: { allocatable: { cpu: '10', memory: '100Gi' } },
    },
    {
      apiVersion: 'slo.koordinator.sh/v1alpha1',
      kind: 'NodeMetric',
      metadata: { name },
      status: { updateTime: new Date(at).toISOString(), nodeMetric: { nodeUsage: { resources } } },
    },
  ];
}
