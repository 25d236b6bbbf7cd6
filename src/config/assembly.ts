import { Engine } from '../admission/engine.js';
import type { Config } from './schema.js';
import type { Controller, Monitor } from '../controller/controller.js';
import type { FeatureConfig } from '../features/feature.js';
import { FEATURES } from '../features/registry.js';
import type { Clock } from '../runtime/clock.js';

export interface Assembly {
  readonly engine: Engine;
  readonly monitors: readonly Monitor[];
  readonly controllers: readonly Controller[];
}

/** Builds the enabled features, and starts nothing. Every command begins here. */
export function assemble(config: Config, clock: Clock, ownNamespace = 'default'): Assembly {
  const context = { clock, ownNamespace, excludeNamespaces: new Set(config.excludeNamespaces) };
  const parts = FEATURES.flatMap((feature) => {
    const settings = config[feature.configKey] as FeatureConfig;
    return settings.enabled ? [feature.create(settings, context)] : [];
  });
  const hooks = parts.flatMap((part) => part.hook ?? []);
  const engine = new Engine(hooks, config.excludeNamespaces);
  return {
    engine,
    monitors: parts.flatMap((part) => part.monitors ?? []),
    controllers: parts.flatMap((part) => part.controllers ?? []),
  };
}
