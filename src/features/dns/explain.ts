/** `berth explain` for DNS. It runs the controller's own watchers over the object, and weighs its names against the cluster's. */

import { EXCLUDE_LABEL } from '../../admission/rule.js';
import { ignoreStatus } from '../../cluster/api-errors.js';
import { namespaceSource } from '../../cluster/namespaces.js';
import type { Reader, Source } from '../../cluster/source.js';
import { formatLabelSelector, matchesLabels } from '../../kube/label-selector.js';
import { annotationOf, formatKey, identityOf, labelOf, parseKey } from '../../kube/metadata.js';
import type { KubeObject, Pod } from '../../kube/objects.js';
import { isFinished, nodeNameOf } from '../../kube/pod.js';
import { splitApiVersion } from '../../kube/resources.js';
import { asString } from '../../kube/unchecked.js';
import type { Clock } from '../../runtime/clock.js';
import type { ExplainedKind, ObjectExplainer, ObjectVerdict } from '../feature.js';
import {
  listIntoCache,
  readClusterNames,
  runWatchersOnce,
  type ClusterNames,
} from './cluster-names.js';
import type { EndpointIndex } from './endpoints.js';
import { mergeEndpoints } from './merge.js';
import { reasons } from './reasons.js';
import { watcherRulesOf, type DnsSettings } from './settings.js';
import { annotatedNames } from './watchers/annotations.js';
import { ingressSource } from './watchers/ingress.js';
import { hostPodSource } from './watchers/pod.js';
import { ROUTE_SOURCES } from './watchers/route.js';
import { serviceSource } from './watchers/service.js';
import type { Vetted } from './watchers/vetting.js';
import { cacheOf, type Cache } from './watchers/watcher.js';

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
      readClusterNames(settings, reader, clock).catch(ignoreStatus(403));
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
    const namespaces = cluster?.namespaces ?? cacheOf([[name, namespace]]);
    const open = <T>(source: Source<T>): Promise<Cache<T>> =>
      source.resource.kind === 'Namespace'
        ? Promise.resolve(namespaces as Cache<T>)
        : readWhatItNeeds(object, source, reader);
    let vetted: Vetted | undefined;
    const { endpoints } = await runWatchersOnce(settings, {
      clock,
      open,
      onVetted: (result) => (vetted = result),
    });
    return verdictOf(object, { endpoints, vetted, cluster }, settings);
  };
}

function isRelevant(object: Pod): boolean {
  const isOf = ({ resource }: ExplainedKind): boolean =>
    object.kind === resource.kind &&
    splitApiVersion(asString(object.apiVersion) ?? '').group === resource.group;
  if (!isOf(hostPodSource)) return DNS_KINDS.some(isOf);
  const hasNames = !!annotatedNames(object) || externalDnsNotes(object).length > 0;
  return hasNames || object.spec?.hostNetwork === true;
}

function externalDnsNotes(object: KubeObject): string[] {
  const key = HOSTNAME_ANNOTATIONS.find((each) => annotationOf(object, each) !== undefined);
  return key ? [`Berth does not read external-dns's annotation ${key}.`] : [];
}

/** Why the controller would not even keep the object. */
function whyIgnored(object: Pod, { gatewayRoutes }: DnsSettings): string | undefined {
  if (labelOf(object, EXCLUDE_LABEL) === 'true') return `It has the label ${EXCLUDE_LABEL}=true.`;
  const hint = ['', ...externalDnsNotes(object)].join(' ');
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

function verdictOf(
  object: KubeObject,
  {
    endpoints,
    vetted,
    cluster,
  }: { endpoints: EndpointIndex; vetted?: Vetted; cluster?: ClusterNames },
  settings: DnsSettings,
): ObjectVerdict {
  const rules = { ...settings, zones: watcherRulesOf(settings).zones };
  const warnings = [...(vetted?.problems ?? [])];
  const merged = [...endpoints.names()].flatMap((name) => {
    const refused = cluster?.holders.admit(name, endpoints.on(name)).refused.slice(0, 1) ?? [];
    warnings.push(...refused);
    return refused.length > 0 ? [] : { name, ...mergeEndpoints(name, endpoints.on(name), rules) };
  });
  const records = merged.flatMap(({ name, sets }) => sets.map((set) => ({ name, ...set })));
  const waiting = merged.filter(({ sets, problems }) => sets.length + problems.length === 0);
  const notes = [
    ...(vetted?.notes ?? []),
    ...waiting.map(({ name }) => `${name} has no address yet.`),
    ...externalDnsNotes(object),
  ];
  warnings.push(...merged.flatMap(({ problems }) => problems));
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

/** Of its own kind the object alone, and of the others only what its records depend on. */
async function readWhatItNeeds<T>(
  object: KubeObject,
  source: Source<T>,
  reader: Reader,
): Promise<Cache<T>> {
  const { kind } = source.resource;
  const identity = identityOf(object);
  const service = object.kind === 'Service' ? serviceSource.trim(object) : undefined;
  if (kind === object.kind) return cacheOf([[formatKey(identity), source.trim(object)]]);
  if (kind === 'Node' && (object.kind === 'Pod' || service?.type === 'NodePort'))
    return listIntoCache(reader, source);
  if (kind === 'EndpointSlice' && service?.isLocal)
    return listIntoCache(reader, { ...source, namespace: identity.namespace });
  const route = ROUTE_SOURCES.find(({ resource }) => resource.kind === object.kind)?.trim(object);
  const keys = kind === 'Gateway' && route ? route.parents.map(({ gateway }) => gateway) : [];
  return cacheOf(
    await Promise.all(
      keys.map(async (key) => [key, await reader.get(source, parseKey(key))] as const),
    ),
  );
}
