import type { ZodType } from 'zod';
import type { Hook } from '../admission/hook.js';
import type { Outcome } from '../admission/outcome.js';
import type { AdmissionRule } from '../admission/rule.js';
import type { Trace } from '../admission/trace.js';
import type { Permission } from '../cluster/permission.js';
import type { Reader } from '../cluster/source.js';
import type { Controller, Monitor } from '../controller/controller.js';
import type { Path } from '../kube/json.js';
import type { KubeObject } from '../kube/objects.js';
import type { Resource } from '../kube/resources.js';
import type { Clock } from '../runtime/clock.js';
import type { ReasonTable } from '../runtime/reasons.js';

export interface FeatureConfig {
  readonly enabled: boolean;
}

/** The settings that features share. */
export interface FeatureContext {
  readonly clock: Clock;
  /** Controllers must leave these namespaces' pods alone. The engine enforces this for hooks. */
  readonly excludeNamespaces: ReadonlySet<string>;
  /** Where Berth's own objects live. */
  readonly ownNamespace: string;
}

export interface Lint {
  /** Within the feature's settings. */
  readonly path: Path;
  readonly message: string;
}

/** A kind that `berth explain` takes by name, besides pods and workloads. */
export interface ExplainedKind {
  readonly resource: Resource;
  readonly shortName?: string;
}

export interface ObjectVerdict extends Omit<Outcome, 'edits'> {
  /** The DNS records that the object gives. */
  readonly records?: readonly {
    readonly name: string;
    readonly type: string;
    readonly ttl: number;
    readonly values: readonly string[];
  }[];
  readonly notes?: readonly string[];
}

/** What a controller makes of an object, for `berth explain`. Undefined if it is none of its concern. */
export type ObjectExplainer = (
  object: KubeObject,
  reader: Reader,
  trace: Trace,
) => Promise<ObjectVerdict | undefined>;

export interface FeatureParts {
  readonly explainer?: ObjectExplainer;
  readonly hook?: Hook;
  readonly monitors?: readonly Monitor[];
  readonly controllers?: readonly Controller[];
}

export interface Feature<Config extends FeatureConfig = FeatureConfig> {
  /** In kebab-case, as in routes, logs and metrics. */
  readonly name: string;
  /** Its key in the configuration file. */
  readonly configKey: string;
  /** A strict object that accepts `{}`. */
  readonly schema: ZodType<Config>;
  /** Absent if the API server never calls it. */
  readonly rule?: AdmissionRule;
  readonly reasons: ReasonTable;
  readonly explains?: readonly ExplainedKind[];
  /**
   * What it may do while it is enabled. The sources that `create` gives with the default settings need
   * no entry here, unless they name one object.
   */
  readonly permissions?: readonly Permission[];
  /** What `berth validate` warns of: settings that are legal, but cannot be what was meant. */
  lint?(config: Config, excludeNamespaces: ReadonlySet<string>): readonly Lint[];
  /** Called only when enabled, and by every command, so it starts nothing and opens nothing. */
  create(config: Config, context: FeatureContext): FeatureParts;
}

/** Keeps the name and the key as literal types, so that a misspelling of either does not compile. */
export function defineFeature<
  Config extends FeatureConfig,
  Name extends string,
  Key extends string,
>(
  feature: Feature<Config> & { readonly name: Name; readonly configKey: Key },
): Feature<Config> & { readonly name: Name; readonly configKey: Key } {
  return feature;
}
