import { X509Certificate } from 'node:crypto';
import type * as api from '@kubernetes/client-node';
import type { TraceEntry } from '../admission/trace.js';
import { splitBundle } from '../certs/authority.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { hasLabel } from '../kube/label-selector.js';
import { formatKey, identityOf, type Key } from '../kube/metadata.js';
import type { Webhook } from '../kube/objects.js';
import { namespacedResource } from '../kube/resources.js';
import { asString, itemsOf, type Unchecked } from '../kube/unchecked.js';
import type { Inspection } from '../installation/inspection.js';
import {
  entriesOf,
  servicesOf,
  unlessForbidden,
  type Registrations,
} from '../installation/find.js';

const endpointSlices = namespacedResource('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices');

/** Whether the API server can call Berth at all. A step with no verdict could not be checked. */
export async function checkInstallation(
  { inventory, engine }: Inspection,
  registrations: Registrations,
): Promise<TraceEntry[]> {
  if (registrations === 'forbidden')
    return [{ text: 'not checked: you may not list MutatingWebhookConfigurations' }];
  const entries = entriesOf(registrations);
  if (entries.length === 0)
    return [
      {
        text: 'the webhook is registered (nothing is changed until the chart is installed)',
        holds: false,
      },
    ];
  const names = registrations.map((registration) => identityOf(registration).name);
  const modes = engine.hooks
    .filter(({ mode }) => mode !== 'explain')
    .map(({ scope, mode }) => `${scope.feature} is in ${mode} mode`);
  return [
    { text: `the webhook is registered, as ${names.join(' and ')}`, holds: true },
    ...checkAuthorities(entries),
    ...(await checkEndpoints(inventory, entries)),
    ...modes.map((text) => ({ text })),
  ];
}

function checkAuthorities(entries: readonly Webhook[]): TraceEntry[] {
  const bundleOf = (entry: Webhook): string => asString(entry.clientConfig?.caBundle) ?? '';
  const bundles = new Set(entries.map(bundleOf));
  return [...bundles].map((bundle) => {
    const users = entries.filter((entry) => bundleOf(entry) === bundle);
    const names = users.map((entry) => asString(entry.name)).join(', ');
    const authority = bundles.size > 1 ? `the CA of ${names}` : 'its CA';
    const certificates = splitBundle(Buffer.from(bundle, 'base64').toString()).map(
      (pem) => new X509Certificate(pem),
    );
    const current = certificates.find(
      ({ validFrom, validTo }) =>
        Date.parse(validFrom) <= Date.now() && Date.now() < Date.parse(validTo),
    );
    if (current) return { text: `${authority} is valid, until ${current.validTo}`, holds: true };
    const [first] = certificates;
    const why = first
      ? `it runs from ${first.validFrom} to ${first.validTo}`
      : 'caBundle holds no certificate';
    return { text: `${authority} is valid (${why})`, holds: false };
  });
}

async function checkEndpoints(
  inventory: Inventory,
  entries: readonly Webhook[],
): Promise<TraceEntry[]> {
  const urls = entries.flatMap(({ clientConfig }) => asString(clientConfig?.url) ?? []);
  const steps: TraceEntry[] = [...new Set(urls.map((url) => new URL(url).origin))].map(
    (origin) => ({
      text: `endpoints not checked: it is called at ${origin}, not through a Service`,
    }),
  );
  for (const service of servicesOf(entries)) {
    const endpoints = await unlessForbidden(endpointsOf(inventory, service));
    steps.push(
      endpoints === 'forbidden'
        ? { text: `endpoints not checked: you may not list EndpointSlices in ${service.namespace}` }
        : {
            text: `Service ${formatKey(service)} has ready endpoints (${endpoints.ready} of ${endpoints.all})`,
            holds: endpoints.ready > 0,
          },
    );
  }
  return steps;
}

export async function endpointsOf(
  inventory: Inventory,
  { namespace, name }: Key,
): Promise<{ ready: number; all: number }> {
  const labels = [hasLabel('kubernetes.io/service-name', name)];
  const slices: Unchecked<api.V1EndpointSlice>[] = await listAll(inventory, {
    resource: endpointSlices,
    namespace,
    labels,
  });
  const endpoints = slices.flatMap((slice) => itemsOf(slice.endpoints));
  // An absent condition means ready.
  const ready = endpoints.filter((endpoint) => endpoint.conditions?.ready !== false);
  return { ready: ready.length, all: endpoints.length };
}
