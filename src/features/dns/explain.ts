/** `berth explain` for DNS. It runs the controller's own watchers over the object, and weighs its names against the cluster's. */

import { EXCLUDE_LABEL } from '../../admission/rule.js';
import { hasStatus } from '../../cluster/api-errors.js';
import { namespaceSource } from '../../cluster/namespaces.js';
import { nodeSource, type NodeFacts } from '../../cluster/nodes.js';
import type { Reader } from '../../cluster/source.js';
import { formatLabelSelector, matchesLabels } from '../../kube/label-selector.js';
import { annotationOf, formatKey, identityOf, labelOf, parseKey } from '../../kube/metadata.js';
import type { KubeObject, Pod } from '../../kube/objects.js';
import { isFinished, nodeNameOf } from '../../kube/pod.js';
import { splitApiVersion } from '../../kube/resources.js';
import { asString } from '../../kube/unchecked.js';
import type { Clock } from '../../runtime/clock.js';
import { childController } from '../../runtime/signals.js';
import type { ExplainedKind, ObjectExplainer, ObjectVerdict } from '../feature.js';
import { readClusterNames, type ClusterNames } from './cluster-names.js';
import { DomainGrants } from './domains.js';
import { EndpointIndex } from './endpoints.js';
import { mergeEndpoints } from './merge.js';
import type { Problem } from './problems.js';
import { reasons } from './reasons.js';
import { watcherRulesOf, type DnsSettings } from './settings.js';
import { annotatedNames } from './watchers/annotations.js';
import { gatewaySource } from './watchers/gateway.js';
import { IngressController, ingressSource } from './watchers/ingress.js';
import { NodeController } from './watchers/node.js';
import { hostPodSource, PodController } from './watchers/pod.js';
import { endpointSliceSource } from './watchers/ready-endpoints.js';
import { RouteController, ROUTE_SOURCES } from './watchers/route.js';
import { ServiceController, serviceSource } from './watchers/service.js';
import type { Publisher } from './watchers/vetting.js';
import { cacheOf, type Cache, type Watcher, type WatcherScope } from './watchers/watcher.js';

export const DNS_KINDS: readonly ExplainedKind[] = [
  { resource: ingressSource.resource, shortName: 'ing' },
  { resource: serviceSource.resource, shortName: 'svc' },
  ...ROUTE_SOURCES.map(({ resource }) => ({ resource })),
];

const HOSTNAME_ANNOTATIONS = [
  'external-dns.kubernetes.io/hostname',
  'external-dns.alpha.kubernetes.io/hostname',
];
const ONLY_THE_ZONE =
  "Only the zone can tell who published a name first, whether somebody else's record is in the way, and whether the server takes it. The object's Events say so.";
const RIVALS_UNKNOWN =
  'You may not list the other namespaces and their objects, so it is not known whether their domains or wildcards close a name.';

export function dnsExplainer(settings: DnsSettings, clock: Clock): ObjectExplainer {
  // One command may explain many objects, and reads the cluster's names once for all of them.
  const namesByReader = new WeakMap<Reader, Promise<ClusterNames | undefined>>();
  const readNames = (reader: Reader): Promise<ClusterNames | undefined> => {
    const names =
      namesByReader.get(reader) ??
      readClusterNames(settings, reader, clock).catch((error: unknown) => {
        if (hasStatus(error, 403)) return undefined;
        throw error;
      });
    namesByReader.set(reader, names);
    return names;
  };
  return async (object, reader) => {
    if (!isRelevant(object)) return undefined;
    const ignored = whyIgnored(object, settings);
    if (ignored) return { reason: reasons['dns-no-names'], detail: ignored };

    const rules = watcherRulesOf(settings);
    const { namespace: name = '' } = identityOf(object);
    const namespace = await reader.get(namespaceSource, { name });
    if (namespace === undefined || !matchesLabels(rules.selector, namespace.labels)) {
      return {
        reason: reasons['dns-no-names'],
        detail: `Namespace ${name} ${namespace ? 'has not opted in to DNS' : 'is not known'}.`,
        remedy: `Give the namespace labels that match: ${formatLabelSelector(rules.selector) || 'any'}.`,
      };
    }
    const cluster = await readNames(reader);
    const namespaces = cacheOf([[name, namespace]]);
    const grants = cluster?.grants ?? new DomainGrants(namespaces);
    const stop = childController();
    const scope = { ...rules, clock, signal: stop.signal, namespaces, grants };
    return evaluate(object, { settings, reader, scope, cluster }).finally(() => stop.abort());
  };
}

function isRelevant(object: Pod): boolean {
  const isOf = ({ resource }: ExplainedKind): boolean =>
    object.kind === resource.kind &&
    splitApiVersion(asString(object.apiVersion) ?? '').group === resource.group;
  if (!isOf(hostPodSource)) return DNS_KINDS.some(isOf);
  return (
    object.spec?.hostNetwork === true || !!annotatedNames(object) || !!hostnameAnnotationOf(object)
  );
}

function hostnameAnnotationOf(object: KubeObject): string | undefined {
  return HOSTNAME_ANNOTATIONS.find((key) => annotationOf(object, key) !== undefined);
}

/** Why the controller would not even keep the object. */
function whyIgnored(object: Pod, { gatewayRoutes }: DnsSettings): string | undefined {
  if (labelOf(object, EXCLUDE_LABEL) === 'true') return `It has the label ${EXCLUDE_LABEL}=true.`;
  const foreign = hostnameAnnotationOf(object);
  const hint = foreign ? ` Berth does not read external-dns's annotation ${foreign}.` : '';
  if (object.kind === 'Ingress')
    return ingressSource.trim(object) ? undefined : `None of its rules has a host.${hint}`;
  if (object.kind !== 'Pod' && object.kind !== 'Service')
    return gatewayRoutes ? undefined : 'Routes are not read, because dns.gatewayRoutes is off.';
  if (annotatedNames(object) === undefined)
    return `It has no dns.alpha.kubernetes.io/external or /internal annotation.${hint}`;
  return object.kind === 'Pod' ? whyPodIsIgnored(object) : undefined;
}

function whyPodIsIgnored(pod: Pod): string | undefined {
  if (pod.spec?.hostNetwork !== true) return 'Only a pod with hostNetwork is published.';
  if (isFinished(pod)) return 'The pod has finished.';
  return nodeNameOf(pod) ? undefined : 'The pod gives its names once it has a node.';
}

interface EvaluationContext {
  /** Undefined if the user may not read it. */
  readonly cluster: ClusterNames | undefined;
  readonly settings: DnsSettings;
  readonly reader: Reader;
  readonly scope: Omit<WatcherScope, 'endpoints' | 'reporter'>;
}

async function evaluate(
  object: KubeObject,
  { settings, reader, scope, cluster }: EvaluationContext,
): Promise<ObjectVerdict> {
  const nodeCache = await readNodesFor(object, reader);
  const nodes = new NodeController(nodeCache, settings.maxValuesPerSet);
  const endpoints = new EndpointIndex(
    (alias, only) => nodes.resolve(alias, only),
    () => {},
  );
  const watcher = await openWatcher(object, reader, nodeCache, {
    ...scope,
    endpoints,
    reporter: { set() {} },
  });
  await nodes.start(() => {});
  await watcher.start();

  const vetted = watcher.evaluate(formatKey(identityOf(object)));
  const rules = { ...settings, zones: scope.zones };
  const refusals: Problem[] = [];
  const merged = [...endpoints.names()].flatMap((name) => {
    const refused = cluster?.holders.admit(name, endpoints.on(name)).refused.slice(0, 1) ?? [];
    refusals.push(...refused);
    return refused.length > 0 ? [] : { name, ...mergeEndpoints(name, endpoints.on(name), rules) };
  });
  const records = merged.flatMap(({ name, sets }) => sets.map((set) => ({ name, ...set })));
  const waiting = merged.filter(({ sets, problems }) => sets.length + problems.length === 0);
  const foreign = hostnameAnnotationOf(object);
  const notes = [
    ...(vetted?.notes ?? []),
    ...waiting.map(({ name }) => `${name} has no address yet.`),
    ...(foreign ? [`Berth does not read external-dns's annotation ${foreign}.`] : []),
  ];
  const warnings = [
    ...(vetted?.problems ?? []),
    ...refusals,
    ...merged.flatMap(({ problems }) => problems),
  ];
  if (merged.length === 0)
    return { reason: reasons['dns-no-names'], detail: notes.join(' ') || undefined, warnings };
  return {
    reason: reasons['dns-names'],
    detail: `It asks for ${merged.length === 1 ? '1 name' : `${merged.length} names`}${settings.dryRun ? ', but dns.dryRun is on' : ''}.`,
    records,
    notes: [...notes, ...(cluster ? [] : [RIVALS_UNKNOWN]), ONLY_THE_ZONE],
    warnings,
  };
}

async function readNodesFor(object: KubeObject, reader: Reader): Promise<Cache<NodeFacts>> {
  const needsNodes =
    object.kind === 'Pod' ||
    (object.kind === 'Service' && serviceSource.trim(object)?.type === 'NodePort');
  return cacheOf(
    (needsNodes ? await reader.list(nodeSource) : []).map((node) => [node.name, node]),
  );
}

async function openWatcher(
  object: KubeObject,
  reader: Reader,
  nodes: Cache<NodeFacts>,
  scope: WatcherScope,
): Promise<Watcher<Publisher>> {
  const identity = identityOf(object);
  const holding = <T>(facts: T): Cache<T> => cacheOf([[formatKey(identity), facts]]);
  if (object.kind === 'Ingress')
    return new IngressController(holding(ingressSource.trim(object)), scope);
  if (object.kind === 'Pod')
    return new PodController(holding(hostPodSource.trim(object)), nodes, scope);
  if (object.kind === 'Service') {
    const service = serviceSource.trim(object);
    const query = { ...endpointSliceSource, namespace: identity.namespace };
    const slices = service?.isLocal ? await reader.list(query) : [];
    return new ServiceController(
      holding(service),
      cacheOf(slices.map((slice, index) => [`${index}`, slice])),
      scope,
    );
  }
  const source = ROUTE_SOURCES.find(
    ({ resource }) => resource.kind === object.kind,
  ) as (typeof ROUTE_SOURCES)[number];
  const route = source.trim(object);
  const gateways = await Promise.all(
    (route?.parents ?? []).map(
      async ({ gateway }) => [gateway, await reader.get(gatewaySource, parseKey(gateway))] as const,
    ),
  );
  return new RouteController(source.resource.kind, holding(route), cacheOf(gateways), scope);
}
