/** `berth explain` for DNS. It runs the controller's own watchers over the object, and weighs its names against the cluster's. */

import { EXCLUDE_LABEL } from '../../admission/rule.js';
import { ignoreStatus } from '../../cluster/api-errors.js';
import { namespaceSource } from '../../cluster/namespaces.js';
import { nodeSource } from '../../cluster/nodes.js';
import type { Reader, Source } from '../../cluster/source.js';
import { formatLabelSelector, matchesLabels } from '../../kube/label-selector.js';
import { formatKey, identityOf, labelOf, parseKey } from '../../kube/metadata.js';
import type { KubeObject, Pod } from '../../kube/objects.js';
import { isFinished, nodeNameOf } from '../../kube/pod.js';
import { splitApiVersion } from '../../kube/resources.js';
import { asString } from '../../kube/unchecked.js';
import type { Clock } from '../../runtime/clock.js';
import type { Reason } from '../../runtime/reasons.js';
import type { ExplainedKind, ObjectExplainer, ObjectVerdict } from '../feature.js';
import {
  listIntoCache,
  planBeside,
  readClusterNames,
  runWatchersOnce,
  type ClusterNames,
} from './cluster-names.js';
import { isSameObject, type EndpointIndex } from './endpoints.js';
import type { Subject } from './object-events.js';
import type { Problem } from './problems.js';
import { reasons } from './reasons.js';
import { watcherRulesOf, type DnsSettings } from './settings.js';
import { annotatedNames, EXTERNAL_ANNOTATION, NOT_ANNOTATED } from './watchers/annotations.js';
import { directivesOf, externalDnsAnnotations } from './watchers/external-dns.js';
import { gatewaySource } from './watchers/gateway.js';
import { gatewayProblems, nodeProblems } from './watchers/infrastructure.js';
import { ingressSource, NO_HOSTS } from './watchers/ingress.js';
import { isBalancedTo } from './watchers/node.js';
import { hostPodSource } from './watchers/pod.js';
import { ROUTE_SOURCES } from './watchers/route.js';
import { serviceSource } from './watchers/service.js';
import type { Vetted } from './watchers/vetting.js';
import { cacheOf, type Cache } from './watchers/watcher.js';

export const DNS_KINDS: readonly ExplainedKind[] = [
  { resource: ingressSource.resource, shortName: 'ing' },
  { resource: serviceSource.resource, shortName: 'svc' },
  ...ROUTE_SOURCES.map(({ resource }) => ({ resource })),
  { resource: gatewaySource.resource, shortName: 'gtw' },
  { resource: nodeSource.resource, shortName: 'no' },
];

/** With these, a name that has no address is not waiting for one. */
const HOLDING_REASONS: readonly Reason[] = [reasons['dns-target-invalid'], reasons['dns-withheld']];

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
    if (object.kind === 'Node') return nodeVerdict(object);
    if (object.kind === 'Gateway') return gatewayVerdict(object);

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
    const unwatched = object.kind === 'Pod' ? whyPodIsUnwatched(object) : undefined;
    if (unwatched) {
      const warnings = unwatchedPodProblems(object, rules.feedsCloud);
      return { reason: reasons['dns-no-names'], detail: unwatched, warnings };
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
    return verdictOf({ endpoints, vetted, cluster }, settings);
  };
}

function isRelevant(object: Pod): boolean {
  const isOf = ({ resource }: ExplainedKind): boolean =>
    object.kind === resource.kind &&
    splitApiVersion(asString(object.apiVersion) ?? '').group === resource.group;
  if (!isOf(hostPodSource)) return DNS_KINDS.some(isOf);
  return isAnnotated(object) || object.spec?.hostNetwork === true;
}

function isAnnotated(object: KubeObject): boolean {
  return (annotatedNames(object) ?? externalDnsAnnotations(object)) !== undefined;
}

/** Why the controller would not even keep the object. */
function whyIgnored(object: Pod, { gatewayRoutes }: DnsSettings): string | undefined {
  if (labelOf(object, EXCLUDE_LABEL) === 'true') return `It has the label ${EXCLUDE_LABEL}=true.`;
  if (object.kind === 'Node') return undefined;
  if (object.kind === 'Ingress') return ingressSource.trim(object) ? undefined : NO_HOSTS;
  if (object.kind === 'Pod' || object.kind === 'Service')
    return isAnnotated(object) ? undefined : NOT_ANNOTATED;
  return gatewayRoutes ? undefined : 'Routes are not read, because dns.gatewayRoutes is off.';
}

function whyPodIsUnwatched(pod: Pod): string | undefined {
  if (pod.spec?.hostNetwork !== true) return 'Only a pod with hostNetwork is published.';
  if (isFinished(pod)) return 'The pod has finished.';
  return nodeNameOf(pod) ? undefined : 'The pod gives its names once it has a node.';
}

function unwatchedPodProblems(pod: Pod, feedsCloud: boolean): readonly Problem[] {
  const { warnings, isForeign } = directivesOf(externalDnsAnnotations(pod), 'Pod', feedsCloud);
  if (isForeign || pod.spec?.hostNetwork === true || !annotatedNames(pod)) return warnings;
  const detail = `The names in ${EXTERNAL_ANNOTATION} and /internal are ignored without hostNetwork.`;
  return [...warnings, { reason: reasons['dns-annotation-ignored'], detail }];
}

function nodeVerdict(object: KubeObject): ObjectVerdict {
  const node = nodeSource.trim(object);
  const detail = isBalancedTo(node)
    ? 'A Node has no name of its own. The names of NodePorts would point at it while it is ready.'
    : 'A Node has no name of its own. No NodePort would point at this one, because it is excluded from load balancers or is being removed.';
  return { reason: reasons['dns-no-names'], detail, warnings: nodeProblems(node) };
}

function gatewayVerdict(object: KubeObject): ObjectVerdict {
  const detail = 'A Gateway has no name of its own. Those of its routes would point at it.';
  const warnings = gatewayProblems(gatewaySource.trim(object));
  return { reason: reasons['dns-no-names'], detail, warnings };
}

function verdictOf(
  {
    endpoints,
    vetted,
    cluster,
  }: { endpoints: EndpointIndex; vetted?: Vetted; cluster?: ClusterNames },
  settings: DnsSettings,
): ObjectVerdict {
  const self = vetted?.endpoints[0]?.object;
  const isOwn = (object: Subject | undefined): boolean =>
    !!object && !!self && isSameObject(object, self);
  const plans = [...endpoints.names()].map((name) => {
    const plan = planBeside(name, endpoints.on(name), cluster, settings);
    const problems = plan.problems.filter(({ object }) => isOwn(object));
    const sets = plan.change?.after?.sets ?? [];
    return { name, sets, problems, isGiven: plan.objects.some(isOwn) };
  });
  const isHeld = vetted?.problems.some(({ reason }) => HOLDING_REASONS.includes(reason));
  const given = plans.filter(({ isGiven, sets }) => isGiven && !(isHeld && sets.length === 0));
  const warnings = [
    ...(vetted?.problems ?? []),
    ...distinct(plans.flatMap(({ problems }) => problems)),
  ];
  const waiting = given.filter(({ sets, problems }) => sets.length + problems.length === 0);
  const notes = [
    ...(vetted?.notes ?? []),
    ...waiting.map(({ name }) => `${name} has no address yet.`),
  ];
  const caveats = plans.length === 0 ? [] : [...(cluster ? [] : [RIVALS_UNKNOWN]), ONLY_THE_ZONE];
  if (given.length === 0) {
    const detail = notes.join(' ') || 'It would publish no name.';
    return { reason: reasons['dns-no-names'], detail, notes: caveats, warnings };
  }
  return {
    reason: reasons['dns-names'],
    detail: `It would publish ${given.length === 1 ? '1 name' : `${given.length} names`}${settings.dryRun ? ', but dns.dryRun is on' : ''}.`,
    records: given.flatMap(({ name, sets }) => sets.map((set) => ({ name, ...set }))),
    notes: [...notes, ...caveats],
    warnings,
  };
}

/** A route has an endpoint for each of its Gateways, and they may all have the same problem. */
function distinct(problems: readonly Problem[]): Problem[] {
  return [...new Map(problems.map((problem) => [problem.detail, problem])).values()];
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
