import fc from 'fast-check';
import { node } from './objects.js';

/** Generates maps in which each key is absent, or has one of its listed values. */
export const someOf = (choices) =>
  fc
    .record(
      Object.fromEntries(
        Object.entries(choices).map(([key, values]) => [key, fc.constantFrom(...values)]),
      ),
      { requiredKeys: [] },
    )
    .map((map) => ({ ...map }));

/** A Node, and a NodeMetric which says that it is busy now. */
const nodeUsing = (name, cpu) => [
  node(name),
  {
    apiVersion: 'slo.koordinator.sh/v1alpha1',
    kind: 'NodeMetric',
    metadata: { name },
    status: {
      updateTime: new Date().toISOString(),
      nodeMetric: { nodeUsage: { resources: { cpu, memory: '1Gi' } } },
    },
  },
];

/** With a cool one beside it, since only a difference in load steers a pod. */
export const hotNode = (name) => [...nodeUsing(name, '7'), ...nodeUsing(`beside-${name}`, '1')];
