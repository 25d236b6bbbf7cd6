/** What a pod takes of its node, and which pods it will not share one with. */

import { jsonEqual, type StringMap } from '../../../kube/json.js';
import {
  matchesLabels,
  readLabelSelector,
  type LabelSelector,
} from '../../../kube/label-selector.js';
import { controllerOf, identityOf } from '../../../kube/metadata.js';
import type { Pod } from '../../../kube/objects.js';
import { podRequests } from '../../../kube/pod-requests.js';
import { asNumber, asString, asStringMap, asStrings, itemsOf } from '../../../kube/unchecked.js';
import { HOSTNAME } from '../labels.js';
import type { AmountList } from '../pools/limits.js';

const NAMESPACE_NAME = 'kubernetes.io/metadata.name';
const EVERY_ADDRESS = '0.0.0.0';

export interface AntiAffinityTerm {
  readonly topologyKey: string;
  readonly selector: LabelSelector;
  /** The term applies in these namespaces, and in those that `namespaceSelector` matches. */
  readonly namespaces: readonly string[];
  readonly namespaceSelector: LabelSelector | undefined;
}

interface HostPort {
  /** Such as "TCP/80". */
  readonly port: string;
  readonly address: string;
}

export interface Footprint {
  readonly namespace: string;
  /** The name of its controller. */
  readonly owner: string | undefined;
  readonly labels: StringMap;
  readonly requests: AmountList;
  readonly hostPorts: readonly HostPort[];
  /** Its required anti-affinity by hostname. */
  readonly apartFrom: readonly AntiAffinityTerm[];
}

export function footprintOf(pod: Pod): Footprint {
  return {
    namespace: identityOf(pod).namespace ?? '',
    owner: controllerOf(pod)?.name,
    labels: asStringMap(pod.metadata?.labels),
    requests: [...podRequests(pod)].filter(([, amount]) => amount > 0n),
    hostPorts: hostPortsOf(pod),
    apartFrom: antiAffinityOf(pod).filter(({ topologyKey }) => topologyKey === HOSTNAME),
  };
}

/** The required terms. The API server has already merged `matchLabelKeys` into each selector. */
export function antiAffinityOf(pod: Pod): AntiAffinityTerm[] {
  const terms = pod.spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return itemsOf(terms).flatMap((term) => {
    if (!term.labelSelector) return [];
    const listed = asStrings(term.namespaces);
    const namesNone = listed.length === 0 && !term.namespaceSelector;
    return {
      topologyKey: asString(term.topologyKey) ?? '',
      selector: readLabelSelector(term.labelSelector),
      namespaces: namesNone ? [identityOf(pod).namespace ?? ''] : listed,
      namespaceSelector: term.namespaceSelector
        ? readLabelSelector(term.namespaceSelector)
        : undefined,
    };
  });
}

/** What keeps two pods off one node, however large, such as "host port TCP/80". */
export function clashOf(one: Footprint, other: Footprint): string | undefined {
  const taken = one.hostPorts.find((port) => other.hostPorts.some((each) => overlaps(port, each)));
  if (taken) return `host port ${taken.port}`;
  return avoids(one, other) || avoids(other, one) ? 'required anti-affinity' : undefined;
}

export function areReplicas(one: Footprint, other: Footprint): boolean {
  return (
    one.namespace === other.namespace &&
    one.owner === other.owner &&
    (one.owner !== undefined || jsonEqual(one.labels, other.labels)) &&
    jsonEqual(one.requests, other.requests)
  );
}

/** For use as a key. JSON has no form for the bigints in which amounts are held. */
export function keyOf(data: object): string {
  return JSON.stringify(data, (_key, value: unknown) =>
    typeof value === 'bigint' ? String(value) : value,
  );
}

function overlaps(one: HostPort, other: HostPort): boolean {
  return (
    one.port === other.port &&
    (one.address === other.address || [one.address, other.address].includes(EVERY_ADDRESS))
  );
}

/** Namespaces are not read here, so a selector on more than their name is taken to match the pod's own. */
function avoids(pod: Footprint, { namespace, labels }: Footprint): boolean {
  const selects = (selector: LabelSelector): boolean =>
    selector.every(({ key }) => key === NAMESPACE_NAME)
      ? matchesLabels(selector, { [NAMESPACE_NAME]: namespace })
      : namespace === pod.namespace;
  return pod.apartFrom.some(
    ({ selector, namespaces, namespaceSelector }) =>
      (namespaces.includes(namespace) || (namespaceSelector && selects(namespaceSelector))) &&
      matchesLabels(selector, labels),
  );
}

/** On the host's network every port is a host port, which the API server fills in for no template. */
function hostPortsOf({ spec }: Pod): HostPort[] {
  const sidecars = itemsOf(spec?.initContainers).filter((each) => each.restartPolicy === 'Always');
  return [...itemsOf(spec?.containers), ...sidecars]
    .flatMap(({ ports }) => itemsOf(ports))
    .flatMap(({ protocol, hostIP, hostPort, containerPort }) => {
      const number = asNumber(spec?.hostNetwork === true ? containerPort : hostPort);
      if (!number) return [];
      const port = `${asString(protocol) ?? 'TCP'}/${number}`;
      return { port, address: asString(hostIP) || EVERY_ADDRESS };
    });
}
