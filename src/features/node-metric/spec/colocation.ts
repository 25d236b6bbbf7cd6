import * as z from 'zod';
import { toDotPath } from 'zod/v4/core';
import { normalizeDurations, type CollectPolicy } from '../../../cluster/node-metrics.js';
import {
  DEFAULT_POLICY,
  memoryPolicySchema,
  secondsSchema,
  windowSchema,
} from '../collect-policy.js';
import { isObject, type StringMap } from '../../../kube/json.js';
import { labelRequirementSchema } from '../../../kube/label-requirement.js';
import {
  matchesLabels,
  readLabelSelector,
  type LabelSelector,
} from '../../../kube/label-selector.js';
import { labelKeySchema, labelValueSchema } from '../../../kube/names.js';
import { messageOf } from '../../../runtime/errors.js';

export const STRATEGY_ANNOTATION = 'node.koordinator.sh/colocation-strategy';

/** One layer of Koordinator's settings. What it leaves out is inherited. */
export interface ColocationStrategy extends Partial<CollectPolicy> {
  readonly enable?: boolean;
}

export interface ColocationConfig {
  readonly cluster: ColocationStrategy;
  readonly nodeConfigs: readonly NodeConfig[];
}

interface NodeConfig {
  readonly selector: LabelSelector;
  readonly strategy: ColocationStrategy;
}

/** Each problem names its field. With a `value`, they are about parts that were left out of it. */
export interface Parsed<T> {
  readonly value?: T;
  readonly problems: readonly string[];
}

/** An object as Go decodes it: a key's case is ignored, as are nulls and unknown keys. */
function goStruct<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const names = new Map(Object.keys(shape).map((name) => [name.toLowerCase(), name]));
  const respell = (value: unknown): unknown =>
    isObject(value)
      ? Object.fromEntries(
          Object.entries(value).flatMap(([key, child]) => {
            const name = names.get(key.toLowerCase());
            return name === undefined || child === null ? [] : [[name, child]];
          }),
        )
      : value;
  return z.preprocess(respell, z.object(shape, 'must be a JSON object'));
}

// Koordinator's reclaim settings share this object. They do not shape the spec, so they cannot spoil it.
const strategyFields = {
  enable: z.boolean('must be true or false').optional(),
  metricAggregateDurationSeconds: secondsSchema.optional(),
  metricReportIntervalSeconds: secondsSchema.optional(),
  metricAggregatePolicy: goStruct({
    durations: z.array(windowSchema, 'must be a list').optional(),
  }).optional(),
  metricMemoryCollectPolicy: memoryPolicySchema.optional(),
};

const strategySchema = goStruct(strategyFields);

const configSchema = goStruct({
  ...strategyFields,
  nodeConfigs: z
    .array(goStruct({ ...strategyFields, nodeSelector: z.unknown().optional() }), 'must be a list')
    .default([]),
});

const selectorSchema = goStruct({
  matchLabels: z.record(labelKeySchema, labelValueSchema).optional(),
  matchExpressions: z.array(labelRequirementSchema(goStruct)).optional(),
});

/** Reads the ConfigMap's `colocation-config`. */
export function parseColocationConfig(text: string): Parsed<ColocationConfig> {
  const { value, problems } = parseJson(configSchema, text.trim() || '{}');
  if (value === undefined) return { problems };

  const nodeConfigs: NodeConfig[] = [];
  const badSelectors: string[] = [];
  for (const [index, entry] of value.nodeConfigs.entries()) {
    // As in Koordinator, an entry whose selector is missing or malformed matches no node.
    const { data, error } = selectorSchema.safeParse(entry.nodeSelector);
    if (error) badSelectors.push(...describe(error, ['nodeConfigs', index, 'nodeSelector']));
    else nodeConfigs.push({ selector: readLabelSelector(data), strategy: toStrategy(entry) });
  }
  return { value: { cluster: toStrategy(value), nodeConfigs }, problems: badSelectors };
}

/** Reads a node's strategy annotation. */
export function parseStrategy(text: string): Parsed<ColocationStrategy> {
  const { value, problems } = parseJson(strategySchema, text);
  return { value: value && toStrategy(value), problems };
}

/** Later layers win field by field: defaults, cluster, the first matching entry, the annotation. */
export function policyFor(
  config: ColocationConfig,
  labels: StringMap,
  annotated: ColocationStrategy | undefined,
): CollectPolicy {
  const entry = config.nodeConfigs.find(({ selector }) => matchesLabels(selector, labels));
  const { enable, ...overrides } = { ...config.cluster, ...entry?.strategy, ...annotated };
  return enable ? { ...DEFAULT_POLICY, ...overrides } : DEFAULT_POLICY;
}

function toStrategy(fields: z.infer<typeof strategySchema>): ColocationStrategy {
  const durations = fields.metricAggregatePolicy?.durations ?? [];
  const strategy: ColocationStrategy = {
    enable: fields.enable,
    aggregateDurationSeconds: fields.metricAggregateDurationSeconds,
    reportIntervalSeconds: fields.metricReportIntervalSeconds,
    durations: durations.length > 0 ? normalizeDurations(durations) : undefined,
    nodeMemoryCollectPolicy: fields.metricMemoryCollectPolicy,
  };
  return Object.fromEntries(Object.entries(strategy).filter(([, value]) => value !== undefined));
}

function parseJson<T>(schema: z.ZodType<T>, text: string): Parsed<T> {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    return { problems: [`not valid JSON: ${messageOf(error)}`] };
  }
  const { data, error } = schema.safeParse(json);
  return { value: data, problems: error ? describe(error, []) : [] };
}

function describe(error: z.ZodError, parent: readonly PropertyKey[]): string[] {
  return error.issues.map(
    ({ path, message }) => `${toDotPath([...parent, ...path]) || 'the value'}: ${message}`,
  );
}
