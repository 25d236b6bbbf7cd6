import type { Controller, ControllerContext } from '../../controller/controller.js';
import { endpointSource } from './dnsendpoint/objects.js';
import { DnsEndpointProvider } from './dnsendpoint/provider.js';
import { zoneOf } from './names.js';
import { ProblemReporter } from './problems.js';
import type { Provider } from './provider.js';
import { watcherRulesOf, type DnsSettings } from './settings.js';
import { startWatchers, watchedSources } from './watchers/start.js';
import { ZoneSync } from './zone-sync.js';

/** Watchers turn objects into endpoints, and one ZoneSync for each zone publishes them. */
export function dnsController(settings: DnsSettings, ownNamespace: string): Controller {
  const { ownerId } = settings;
  const { zones } = watcherRulesOf(settings);
  const stored =
    settings.provider === 'dnsendpoint' ? endpointSource(ownNamespace, ownerId) : undefined;

  async function openProvider(
    context: ControllerContext,
    touch: (name: string) => void,
  ): Promise<Provider> {
    if (!stored) {
      // Imported late, because the DNS codec would add 10 ms to the start of every command.
      const { Rfc2136Provider } = await import('./rfc2136/provider.js');
      return new Rfc2136Provider({ ...settings.rfc2136, zones, ownerId }, context);
    }
    const [cache] = await context.watch(stored);
    cache.onChange((_, after, before) => {
      for (const object of [before, after]) if (object?.dnsName) touch(object.dnsName);
    });
    return new DnsEndpointProvider({ ownerId, namespace: ownNamespace }, cache, context.writer);
  }

  async function run(context: ControllerContext): Promise<void> {
    const syncs = new Map<string | undefined, ZoneSync>();
    let providerZones: ReadonlySet<string> = new Set();
    // Until its sync exists, a name needs no touch: the first pass plans every name.
    const touch = (name: string): void => syncs.get(zoneOf(name, providerZones))?.touch(name);
    const provider = await openProvider(context, touch);
    providerZones = provider.zones;
    const reporter = new ProblemReporter(context);
    const { endpoints, grants } = await startWatchers(settings, {
      ...context,
      reporter,
      touch,
      open: async (source) => (await context.watch(source))[0],
    });
    // Only now are the endpoints complete. Any sooner, a missing endpoint would delete a live name.
    const parts = { provider, endpoints, grants, reporter, rules: { ...settings, zones } };
    for (const zone of provider.zones) syncs.set(zone, new ZoneSync(zone, parts, context));
    await Promise.all([reporter.run(), ...[...syncs.values()].map((sync) => sync.run())]);
  }

  return {
    name: 'dns',
    sources: [...watchedSources(settings), ...(stored ? [stored] : [])],
    run,
  };
}
