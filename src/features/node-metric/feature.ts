import * as z from 'zod';
import { nodeMetrics } from '../../cluster/node-metrics.js';
import { READ, RECORD_EVENTS } from '../../cluster/permission.js';
import { normalizeDurations } from '../../cluster/node-metrics.js';
import {
  DEFAULT_POLICY,
  memoryPolicySchema,
  secondsSchema,
  windowSchema,
} from './collect-policy.js';
import { namespaceNameSchema, objectNameSchema } from '../../kube/names.js';
import { configMaps } from '../../kube/resources.js';
import { defineFeature } from '../feature.js';
import { metricsApiNodes, reporterController } from './reporter/reporter.js';
import { nodeMetricController } from './spec/controller.js';

const policySchema = z.strictObject({
  aggregateDurationSeconds: secondsSchema
    .default(DEFAULT_POLICY.aggregateDurationSeconds)
    .describe('The period that `nodeUsage` averages, where there is no ConfigMap.'),
  reportIntervalSeconds: secondsSchema
    .default(DEFAULT_POLICY.reportIntervalSeconds)
    .describe("How often a node's status is written, where there is no ConfigMap."),
  durations: z
    .array(windowSchema)
    .min(1, 'must list at least one duration')
    .default(['5m', '10m', '30m'])
    .describe('The windows that get an average and percentiles, where there is no ConfigMap.'),
  nodeMemoryCollectPolicy: memoryPolicySchema
    .default(DEFAULT_POLICY.nodeMemoryCollectPolicy)
    .describe("How Koordinator's agent counts memory; Berth's reporter gives the working set."),
});

const schema = z.strictObject({
  enabled: z.boolean().default(false).describe('Keep one NodeMetric for each Node.'),
  reporter: z
    .boolean()
    .default(true)
    .describe("Fill the status from metrics-server, except where Koordinator's agent does."),
  sampleIntervalSeconds: secondsSchema
    .max(120, 'must be at most 120, or statuses expire between samples')
    .default(15)
    .describe("How often metrics-server is read, unless a node's report interval is shorter."),
  configMap: z
    .strictObject({
      namespace: namespaceNameSchema
        .default('koordinator-system')
        .describe("The namespace of Koordinator's ConfigMap."),
      name: objectNameSchema
        .default('slo-controller-config')
        .describe('The ConfigMap that, while it exists, takes the place of `nodeMetric.policy`.'),
    })
    .prefault({}),
  policy: policySchema.prefault({}),
});

const reports = [{ settings: ['nodeMetric.reporter'], is: true }];

export const nodeMetric = defineFeature({
  name: 'node-metric',
  configKey: 'nodeMetric',
  schema,
  reasons: {},
  permissions: [
    { account: 'controllers', verbs: ['create', 'patch', 'delete'], resources: [nodeMetrics] },
    // In any namespace, because a Role would need Koordinator's to exist.
    {
      account: 'controllers',
      verbs: READ,
      resources: [configMaps],
      names: [{ setting: 'nodeMetric.configMap.name' }],
    },
    {
      account: 'controllers',
      verbs: ['patch'],
      resources: [nodeMetrics],
      subresource: 'status',
      when: reports,
    },
    { account: 'controllers', verbs: ['list'], resources: [metricsApiNodes], when: reports },
    RECORD_EVENTS,
  ],
  create({ configMap, policy, reporter, sampleIntervalSeconds }) {
    const ownPolicy = { ...policy, durations: normalizeDurations(policy.durations) };
    return {
      controllers: [
        nodeMetricController(configMap, ownPolicy),
        ...(reporter ? [reporterController(sampleIntervalSeconds)] : []),
      ],
    };
  },
});
