import type { ControllerContext } from '../../controller/controller.js';
import type { endpointSource } from './dnsendpoint/objects.js';
import { DnsEndpointProvider } from './dnsendpoint/provider.js';
import { zoneOf } from './names.js';
import { ProblemReporter } from './problems.js';
import type { Provider } from './provider.js';
import { Rfc2136Provider } from './rfc2136/provider.js';
import { watcherRulesOf, type DnsSettings } from './settings.js';
import { startWatchers } from './watchers/start.js';
import { ZoneSync } from './zone-sync.js';

interface TermOptions {
  readonly settings: DnsSettings;
  readonly ownNamespace: string;
  /** Berth's own DNSEndpoints, if they are the provider. */
  readonly stored: ReturnType<typeof endpointSource> | undefined;
}

/** One term as leader. Watchers turn objects into endpoints, and one ZoneSync for each zone publishes them. */
export async function lead(context: ControllerContext, options: TermOptions): Promise<void> {
  const { settings } = options;
  const { zones } = watcherRulesOf(settings);
  const syncs = new Map<string | undefined, ZoneSync>();
  let providerZones: ReadonlySet<string> = new Set();
  // Until its sync exists, a name needs no touch: the first pass plans every name.
  const touch = (name: string): void => syncs.get(zoneOf(name, providerZones))?.touch(name);
  const provider = await openProvider(context, options, touch);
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

async function openProvider(
  context: ControllerContext,
  { settings, ownNamespace, stored }: TermOptions,
  touch: (name: string) => void,
): Promise<Provider> {
  const { ownerId } = settings;
  const { zones } = watcherRulesOf(settings);
  if (!stored) return new Rfc2136Provider({ ...settings.rfc2136, zones, ownerId }, context);
  const [cache] = await context.watch(stored);
  cache.onChange((_, after, before) => {
    for (const object of [before, after]) if (object?.dnsName) touch(object.dnsName);
  });
  return new DnsEndpointProvider({ ownerId, namespace: ownNamespace }, cache, context.writer);
}
