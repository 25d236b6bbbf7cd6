import { X509Certificate } from 'node:crypto';
import type * as api from '@kubernetes/client-node';
import type { Hook } from '../admission/hook.js';
import type { AdmissionRequest } from '../admission/request.js';
import { handlesKind } from '../admission/rule.js';
import type { TraceEntry } from '../admission/trace.js';
import { splitBundle } from '../certs/authority.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { namespaceSource } from '../cluster/namespaces.js';
import { FEATURES } from '../features/registry.js';
import type { Json } from '../kube/json.js';
import {
  formatLabelSelector,
  hasLabel,
  matchesLabels,
  readLabelSelector,
} from '../kube/label-selector.js';
import { identityOf } from '../kube/metadata.js';
import type { Webhook } from '../kube/objects.js';
import { namespacedResource } from '../kube/resources.js';
import { asString, asStrings, itemsOf, type Unchecked } from '../kube/unchecked.js';
import { podKindOf } from '../kube/workloads.js';
import type { Inspection } from './inspection.js';
import { unlessForbidden, type Registrations } from './installation.js';

const endpointSlices = namespacedResource('discovery.k8s.io/v1', 'EndpointSlice', 'endpointslices');

/** Whether the API server can call Berth at all. A step with no verdict could not be checked. */
export async function checkInstallation(
  { inventory, engine }: Inspection,
  registrations: Registrations,
): Promise<TraceEntry[]> {
  if (registrations === 'forbidden')
    return [{ text: 'not checked: you may not list MutatingWebhookConfigurations' }];
  const [registration] = registrations;
  const entries = itemsOf(registration?.webhooks);
  if (registration === undefined || entries.length === 0)
    return [
      {
        text: 'the webhook is registered (nothing is changed until the chart is installed)',
        holds: false,
      },
    ];
  const modes = engine.hooks
    .filter(isWebhook)
    .map(({ scope, mode }) => `${scope.feature} is in ${mode} mode`);
  return [
    { text: `the webhook is registered, as ${identityOf(registration).name}`, holds: true },
    ...checkAuthorities(entries),
    ...(await checkEndpoints(inventory, entries)),
    ...modes.map((text) => ({ text })),
  ];
}

/** Whether the API server would send this write to a feature. */
export async function checkRouting(
  { registrations, reader }: Inspection,
  hook: Hook,
  request: AdmissionRequest,
): Promise<TraceEntry[]> {
  if (registrations === undefined || registrations === 'forbidden' || !isWebhook(hook)) return [];
  if (!handlesKind(hook.scope, request)) return [];
  const entry = itemsOf(registrations[0]?.webhooks).find(
    (candidate) => serves(candidate, hook) && covers(candidate, request),
  );
  if (entry === undefined)
    return [
      { text: `a webhook entry sends a ${request.kind} to ${hook.scope.feature}`, holds: false },
    ];

  const namespace = await reader.get(namespaceSource, { name: request.namespace });
  const selectorStep = (
    field: 'namespaceSelector' | 'objectSelector',
    labels: Json | undefined,
  ): TraceEntry[] => {
    const selector = readLabelSelector(entry[field]);
    const unmet = selector.filter((requirement) => !matchesLabels([requirement], labels));
    const why = unmet.length > 0 ? ` (it needs ${formatLabelSelector(unmet)})` : '';
    return selector.length > 0
      ? [{ text: `its ${field} matches${why}`, holds: unmet.length === 0 }]
      : [];
  };
  const conditions = itemsOf(entry.matchConditions).map((condition) => ({
    text: `only the API server can evaluate its condition: ${asString(condition.expression)?.trim()}`,
  }));
  const policy = asString(entry.failurePolicy) ?? 'Fail';
  return [
    {
      text: `webhook entry ${asString(entry.name)} is registered, with failurePolicy ${policy}`,
      holds: true,
    },
    ...selectorStep('namespaceSelector', namespace?.labels),
    ...selectorStep('objectSelector', request.object.metadata?.labels),
    ...conditions,
  ];
}

function isWebhook(hook: Hook): boolean {
  return hook.mode !== 'explain';
}

function serves(entry: Webhook, hook: Hook): boolean {
  const url = asString(entry.clientConfig?.url);
  const path = url ? new URL(url).pathname : asString(entry.clientConfig?.service?.path);
  const routes = FEATURES.find(({ name }) => name === hook.scope.feature)?.rule?.routes ?? [];
  return path === '/mutate' || routes.some((route) => route === path);
}

function covers(entry: Webhook, request: AdmissionRequest): boolean {
  const resource =
    request.target === 'Binding' ? 'pods/binding' : podKindOf(request.object)?.resource.plural;
  return itemsOf(entry.rules).some((rule) => {
    const lists = (field: 'resources' | 'operations', value: string | undefined): boolean =>
      asStrings(rule[field]).some((item) => item === '*' || item === value);
    return lists('resources', resource) && lists('operations', request.operation);
  });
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
  const steps = new Map<string, TraceEntry>();
  for (const entry of entries) {
    const url = asString(entry.clientConfig?.url);
    const service = entry.clientConfig?.service;
    const [namespace = '', name = ''] = [service?.namespace, service?.name].map(asString);
    const address = url ? new URL(url).origin : `Service ${namespace}/${name}`;
    if (steps.has(address)) continue;
    steps.set(
      address,
      url
        ? { text: `endpoints not checked: it is called at ${address}, not through a Service` }
        : await checkService(inventory, namespace, name),
    );
  }
  return [...steps.values()];
}

async function checkService(
  inventory: Inventory,
  namespace: string,
  name: string,
): Promise<TraceEntry> {
  const labels = [hasLabel('kubernetes.io/service-name', name)];
  const slices = await unlessForbidden(
    listAll(inventory, { resource: endpointSlices, namespace, labels }),
  );
  if (slices === 'forbidden')
    return { text: `endpoints not checked: you may not list EndpointSlices in ${namespace}` };
  const endpoints = slices.flatMap((slice: Unchecked<api.V1EndpointSlice>) =>
    itemsOf(slice.endpoints),
  );
  // An absent condition means ready.
  const ready = endpoints.filter((endpoint) => endpoint.conditions?.ready !== false);
  return {
    text: `Service ${namespace}/${name} has ready endpoints (${ready.length} of ${endpoints.length})`,
    holds: ready.length > 0,
  };
}
