/** Gateways, and the Gateway API's rules for attaching a route to their listeners. */

import type * as api from '@kubernetes/client-node';
import type { NamespaceFacts } from '../../../cluster/namespaces.js';
import type { Source } from '../../../cluster/source.js';
import { NAMESPACE_NAME_LABEL } from '../../../kube/label-keys.js';
import {
  hasLabel,
  matchesLabels,
  readLabelSelector,
  type LabelSelector,
} from '../../../kube/label-selector.js';
import { identityOf } from '../../../kube/metadata.js';
import { namespacedResource } from '../../../kube/resources.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../../../kube/unchecked.js';
import { normaliseName } from '../names.js';
import { loadBalancerStatus, type LoadBalancerStatus } from './load-balancer.js';
import type { Publisher } from './vetting.js';
import { publisherOf } from './watcher.js';

export const GATEWAY_GROUP = 'gateway.networking.k8s.io';

interface ListenerShape {
  name: string;
  hostname: string;
  port: number;
  protocol: string;
  allowedRoutes: {
    kinds: { group: string; kind: string }[];
    namespaces: { from: string; selector: api.V1LabelSelector };
  };
}

interface GatewayShape extends api.KubernetesObject {
  spec: { listeners: ListenerShape[] };
  status: { addresses: { type: string; value: string }[] };
}

export interface Listener {
  readonly name: string;
  readonly hostname: string | undefined;
  readonly port: number | undefined;
  /** Of the routes that it takes. */
  readonly kinds: readonly string[];
  /** The namespaces whose routes it takes. Undefined means none. */
  readonly namespaces: LabelSelector | undefined;
}

export interface GatewayFacts {
  readonly uid: string;
  /** Undefined if the Gateway has opted out. */
  readonly publisher: Publisher | undefined;
  readonly listeners: readonly Listener[];
  readonly status: LoadBalancerStatus;
}

/** What a listener can take. Its `allowedRoutes` may narrow that. */
const KINDS_BY_PROTOCOL: ReadonlyMap<string, readonly string[]> = new Map([
  ['HTTP', ['HTTPRoute', 'GRPCRoute']],
  ['HTTPS', ['HTTPRoute', 'GRPCRoute']],
  ['TLS', ['TLSRoute']],
]);

const gateways = namespacedResource(`${GATEWAY_GROUP}/v1`, 'Gateway', 'gateways');

export const gatewaySource: Source<GatewayFacts> = {
  name: 'dns-gateways',
  resource: gateways,
  trim(raw: Unchecked<GatewayShape>) {
    const { namespace = '', uid } = identityOf(raw);
    // Other types, such as NamedAddress, mean something only to the implementation.
    const ingress = itemsOf(raw.status?.addresses).map(({ type, value }) => {
      if (asString(type) === 'Hostname') return { hostname: value };
      return (asString(type) ?? 'IPAddress') === 'IPAddress' ? { ip: value } : {};
    });
    return {
      uid,
      publisher: publisherOf(gateways, raw),
      listeners: itemsOf(raw.spec?.listeners).map((listener) => readListener(listener, namespace)),
      status: loadBalancerStatus({ status: { loadBalancer: { ingress } } }),
    };
  },
};

function readListener(listener: Unchecked<ListenerShape>, namespace: string): Listener {
  const listed = itemsOf(listener.allowedRoutes?.kinds);
  const kinds = listed.flatMap(({ group, kind }) =>
    (asString(group) ?? GATEWAY_GROUP) === GATEWAY_GROUP ? (asString(kind) ?? []) : [],
  );
  // An implementation's own protocol takes what it lists.
  const possible = KINDS_BY_PROTOCOL.get(asString(listener.protocol) ?? '') ?? kinds;
  return {
    name: asString(listener.name) ?? '',
    hostname: asString(listener.hostname) || undefined,
    port: asNumber(listener.port),
    kinds: listed.length > 0 ? kinds.filter((kind) => possible.includes(kind)) : possible,
    namespaces: allowedNamespaces(listener, namespace),
  };
}

function allowedNamespaces(
  { allowedRoutes }: Unchecked<ListenerShape>,
  own: string,
): LabelSelector | undefined {
  const { from, selector } = allowedRoutes?.namespaces ?? {};
  switch (asString(from) ?? 'Same') {
    case 'All':
      return [];
    case 'Same':
      return [hasLabel(NAMESPACE_NAME_LABEL, own)];
    case 'Selector':
      return selector ? readLabelSelector(selector) : undefined;
    default:
      return undefined;
  }
}

/** A route counts as accepted if one listener takes it, so each listener's rules are checked here. */
export function takesRoute(listener: Listener, kind: string, namespace: NamespaceFacts): boolean {
  const { kinds, namespaces } = listener;
  return (
    kinds.includes(kind) && namespaces !== undefined && matchesLabels(namespaces, namespace.labels)
  );
}

/** The names that both allow: of two that overlap, the more specific. Having none allows any. */
export function intersectHostnames(
  route: readonly string[],
  listener: string | undefined,
): string[] {
  if (listener === undefined) return route.map(normaliseName);
  const theirs = normaliseName(listener);
  if (route.length === 0) return [theirs];
  return route.map(normaliseName).flatMap((ours) => {
    if (covers(theirs, ours)) return [ours];
    return covers(ours, theirs) ? [theirs] : [];
  });
}

/** A wildcard stands for one label or more, and not for none. */
function covers(pattern: string, name: string): boolean {
  return pattern === name || (pattern.startsWith('*.') && name.endsWith(pattern.slice(1)));
}
