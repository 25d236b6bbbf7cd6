/** A route's parents: which listeners its spec selects, and which of them its status says have accepted it. */

import type * as api from '@kubernetes/client-node';
import { formatKey, identityOf } from '../../../kube/metadata.js';
import { asNumber, asString, itemsOf, type Unchecked } from '../../../kube/unchecked.js';
import { GATEWAY_GROUP, type Listener } from './gateway.js';

interface ParentReference {
  group: string;
  kind: string;
  namespace: string;
  name: string;
  sectionName: string;
  port: number;
}

export interface RouteShape extends api.KubernetesObject {
  spec: { hostnames: string[]; parentRefs: ParentReference[] };
  status: { parents: { parentRef: ParentReference; conditions: api.V1Condition[] }[] };
}

export interface Parent {
  /** As `namespace/name`. */
  readonly gateway: string;
  readonly sectionName: string | undefined;
  readonly port: number | undefined;
}

/** The `Accepted` condition of one entry in a route's status. */
export interface ParentStatus extends Parent {
  readonly isAccepted: boolean;
  readonly reason: string | undefined;
  /** How many generations of the route it is behind. It is 0 if the condition does not say. */
  readonly lag: number;
}

/** The spec leads, because a status keeps an entry for a while after its parent has been taken out. */
export function parentRefsOf(route: Unchecked<RouteShape>): Parent[] {
  return itemsOf(route.spec?.parentRefs).flatMap((reference) => parentOf(reference, route) ?? []);
}

export function parentStatusesOf(route: Unchecked<RouteShape>): ParentStatus[] {
  const generation = asNumber(route.metadata?.generation) ?? 0;
  return itemsOf(route.status?.parents).flatMap(({ parentRef, conditions }) => {
    const parent = parentOf(parentRef, route);
    const accepted = itemsOf(conditions).find(({ type }) => asString(type) === 'Accepted');
    if (parent === undefined || accepted === undefined) return [];
    return {
      ...parent,
      isAccepted: asString(accepted.status) === 'True',
      reason: asString(accepted.reason),
      lag: Math.max(0, generation - (asNumber(accepted.observedGeneration) || generation)),
    };
  });
}

/** Undefined for a parent that is not a Gateway, such as a mesh's Service. */
function parentOf(
  reference: Unchecked<ParentReference> | null | undefined,
  route: Unchecked<RouteShape>,
): Parent | undefined {
  const { group, kind, namespace, name, sectionName, port } = reference ?? {};
  const isGateway =
    (asString(group) ?? GATEWAY_GROUP) === GATEWAY_GROUP &&
    (asString(kind) ?? 'Gateway') === 'Gateway';
  if (!isGateway) return undefined;
  return {
    gateway: formatKey({
      namespace: asString(namespace) || identityOf(route).namespace,
      name: asString(name) ?? '',
    }),
    sectionName: asString(sectionName) || undefined,
    port: asNumber(port) || undefined,
  };
}

export function selects({ sectionName, port }: Parent, listener: Listener): boolean {
  return (
    (sectionName ?? listener.name) === listener.name && (port ?? listener.port) === listener.port
  );
}

/**
 * Whether a listener that `parent` selects has accepted the route. Controllers add a `sectionName` or
 * a `port` to the status, or leave one out, so any entry that selects the listener speaks for it.
 * The newest entries decide, and of those the ones that spell the parent as the spec does.
 *
 * A verdict on an earlier generation counts, or every edit of a route would take its names down.
 */
export function hasAccepted(
  listener: Listener,
  parent: Parent,
  statuses: readonly ParentStatus[],
): boolean {
  const relevant = statuses.filter((status) => selects(status, listener));
  const leastLag = Math.min(...relevant.map(({ lag }) => lag));
  const newest = relevant.filter(({ lag }) => lag === leastLag);
  const exact = newest.filter(
    ({ sectionName, port }) => sectionName === parent.sectionName && port === parent.port,
  );
  return (exact.length > 0 ? exact : newest).some(({ isAccepted }) => isAccepted);
}

/** The route was accepted, and has since moved to another listener that has not judged it yet. */
export function isMoving(statuses: readonly ParentStatus[]): boolean {
  return statuses.length > 0 && statuses.every(({ isAccepted, lag }) => isAccepted && lag > 0);
}
