import type { ZodType } from 'zod';
import type { Hook } from '../admission/hook.js';
import type { ReasonTable } from '../runtime/reasons.js';
import type { Controller, Monitor } from '../controller/controller.js';
import type { Clock } from '../runtime/clock.js';
import type { MetricTable } from '../runtime/metrics.js';

export interface FeatureConfig {
  readonly enabled: boolean;
}

/** The settings that features share. */
export interface FeatureContext {
  readonly clock: Clock;
  /** Controllers must leave these namespaces' pods alone. For hooks, the engine sees to it. */
  readonly excludeNamespaces: ReadonlySet<string>;
  /** Where Berth's own objects live. */
  readonly ownNamespace: string;
}

export interface FeatureParts {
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
  /** The paths that run its hook alone. */
  readonly routes: readonly string[];
  readonly reasons: ReasonTable;
  readonly metrics: MetricTable;
  /** Called only when enabled, and by every command, so it starts nothing and opens nothing. */
  create(config: Config, context: FeatureContext): FeatureParts;
}
