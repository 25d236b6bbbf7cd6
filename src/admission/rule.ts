/**
 * A feature's admission rule: which writes it sees. The engine enforces it, `explain` reads it, and
 * `npm run generate` writes the chart's webhook entries from it.
 */
import type { StringMap } from '../kube/json.js';
import type { BerthKey } from '../kube/berth-keys.js';
import type { LabelSelector } from '../kube/label-selector.js';
import type { Pod } from '../kube/objects.js';
import type { AdmissionRequest, Target } from './request.js';

/** Set to `true` on a pod or template, it opts out of every feature. */
export const EXCLUDE_LABEL = 'berth.dev/exclude' satisfies BerthKey;

/** Set to `audit` on a namespace, it makes every mutating feature only report there. */
export const MODE_LABEL = 'berth.dev/mode' satisfies BerthKey;

/** The namespace label that turns a feature on. */
export interface OptIn {
  readonly label: string;
  /** Any value counts when this is absent. */
  readonly values?: readonly string[];
}

export interface ResourceRule {
  readonly kinds: readonly Target[];
  readonly operations: readonly ('CREATE' | 'UPDATE')[];
}

export const POD_CREATE: ResourceRule = { kinds: ['Pod'], operations: ['CREATE'] };

/** The part of a rule that the engine enforces, wherever the request came from. */
export interface Scope {
  /** In kebab-case, as in routes, logs and metrics. */
  readonly feature: string;
  /** Without one, the hook runs in every namespace that is not excluded. */
  readonly optIn?: OptIn | undefined;
  /** A label that, set to `true` on a pod or template, opts out of this feature alone. */
  readonly excludeLabel?: string;
  readonly entries: readonly (ResourceRule & Pick<WebhookEntry, 'conditions' | 'exception'>)[];
}

export interface AdmissionRule extends Scope {
  readonly optIn: OptIn;
  /** The paths that run this feature alone. The chart registers the first. */
  readonly routes: readonly [string, ...string[]];
  /**
   * Its entries go in the second webhook configuration, which is called after other webhooks. A feature
   * that writes affinity then narrows what they wrote, and does not change what they see.
   */
  readonly late?: true;
  readonly probe: Probe;
  /** In the order in which the API server calls them. */
  readonly entries: readonly WebhookEntry[];
}

/**
 * One entry of the MutatingWebhookConfiguration. Its `objectSelector` and `conditions` only save
 * calls: they may leave out a write only if the hook would not have changed it.
 */
export interface WebhookEntry extends ResourceRule {
  /** Registered as `<name>.berth.dev`. */
  readonly name: string;
  /** Its key in the chart's `webhooks` value, which can override the next two fields. */
  readonly valuesKey: string;
  readonly failurePolicy: 'Fail' | 'Ignore';
  readonly timeoutSeconds: number;
  /** The API server tests labels before it evaluates CEL, and far more cheaply. */
  readonly objectSelector?: LabelSelector;
  readonly conditions?: readonly MatchCondition[];
  /** It is registered only if the admission policy is installed (true), or only if it is not (false). */
  readonly withPolicy?: boolean;
  /** It fails closed in a feature that otherwise fails open. Its `conditions` alone select the writes. */
  readonly exception?: true;
  /** The key in `webhooks` whose selectors narrow this entry too. */
  readonly narrowedBy?: string;
  /** It is for pods that have an exclude label, which the other entries leave out. */
  readonly forExcludedPods?: true;
  /**
   * It is for pods that have the opt-in label too, unless their value is their namespace's. No selector
   * can compare the two, so each value that the configuration names gets a copy of the entry, which
   * leaves out the pods that match. The entry itself covers every other value, and leaves out none.
   */
  readonly forEachValue?: true;
}

/**
 * What `berth check` adds to its dry-run pod, so that the feature is called and leaves a trace: a
 * change or a warning.
 */
export interface Probe {
  readonly labels?: StringMap;
  readonly annotations?: StringMap;
  readonly spec?: Pod['spec'];
  /** The change depends on the moment, so any change will do. */
  readonly varies?: true;
}

export interface MatchCondition {
  readonly name: string;
  /** CEL. It must not fail on any object, because an error counts as a failed call. */
  readonly expression: string;
  /** The same test, for `explain`. A test compares the two on a real API server. */
  holds(request: AdmissionRequest): boolean;
}

/** The API server calls webhook configurations in the order of their names. */
export const LATE_PREFIX = 'zz-';

export function lateConfigurationName(name: string): string {
  return LATE_PREFIX + name;
}

export function entryName({ name }: Pick<WebhookEntry, 'name'>): string {
  return `${name}.berth.dev`;
}

export function handlesKind({ entries }: Scope, { target }: AdmissionRequest): boolean {
  return target !== undefined && entries.some(({ kinds }) => kinds.includes(target));
}

export function matchesResource(
  { kinds, operations }: ResourceRule,
  { target, operation }: AdmissionRequest,
): boolean {
  return kinds.some((kind) => kind === target) && operations.some((name) => name === operation);
}

/** Whether, by default, the API server admits the feature's writes when Berth gives no answer, exceptions aside. */
export function failsOpen({ entries }: AdmissionRule): boolean {
  return entries.every(({ failurePolicy, exception }) => exception ?? failurePolicy === 'Ignore');
}

/** Whether the write must wait for an answer, although its feature fails open. */
export function isException({ entries }: Scope, request: AdmissionRequest): boolean {
  return entries.some(
    (entry) =>
      entry.exception &&
      matchesResource(entry, request) &&
      (entry.conditions ?? []).every((condition) => condition.holds(request)),
  );
}

export function namespaceSelectorOf({ optIn: { label, values } }: AdmissionRule): LabelSelector {
  return [values ? { key: label, operator: 'In', values } : { key: label, operator: 'Exists' }];
}

/**
 * Only a Pod has the exclude labels at its top level. A workload has them on its template and a
 * Binding has none, so those are sent, and Berth looks.
 */
export function objectSelectorOf(rule: AdmissionRule, entry: WebhookEntry): LabelSelector {
  const excludeLabels =
    entry.kinds.includes('Pod') && !entry.forExcludedPods
      ? [EXCLUDE_LABEL, ...(rule.excludeLabel === undefined ? [] : [rule.excludeLabel])]
      : [];
  return [
    ...excludeLabels.map((key) => ({ key, operator: 'NotIn', values: ['true'] })),
    ...(entry.objectSelector ?? []),
  ];
}
