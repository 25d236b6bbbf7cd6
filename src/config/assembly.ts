import { Engine } from '../admission/engine.js';
import { failsOpen } from '../admission/rule.js';
import type { Controller, Monitor } from '../controller/controller.js';
import type { ObjectExplainer } from '../features/feature.js';
import { FEATURES } from '../features/registry.js';
import type { Clock } from '../runtime/clock.js';
import type { Config } from './schema.js';

export interface Assembly {
  readonly engine: Engine;
  readonly monitors: readonly Monitor[];
  readonly controllers: readonly Controller[];
  /** By feature. */
  readonly explainers: ReadonlyMap<string, ObjectExplainer>;
}

/** Builds the enabled features, and starts nothing. Every command begins here. */
export function assemble(config: Config, clock: Clock, ownNamespace = 'default'): Assembly {
  const context = { clock, ownNamespace, excludeNamespaces: new Set(config.excludeNamespaces) };
  const parts = FEATURES.flatMap((feature) => {
    const settings = config[feature.configKey];
    return settings.enabled ? [{ name: feature.name, ...feature.create(settings, context) }] : [];
  });
  const hooks = parts.flatMap((part) => part.hook ?? []);
  const failOpen = FEATURES.filter(
    ({ name, rule }) => rule && failsOpen(rule) && !config.failClosed.includes(name),
  ).map(({ name }) => name);
  const engine = new Engine(hooks, { excludeNamespaces: config.excludeNamespaces, failOpen });
  return {
    engine,
    monitors: parts.flatMap((part) => part.monitors ?? []),
    controllers: parts.flatMap((part) => part.controllers ?? []),
    explainers: new Map(
      parts.flatMap(({ name, explainer }) => (explainer ? [[name, explainer] as const] : [])),
    ),
  };
}
