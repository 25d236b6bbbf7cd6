/**
 * A dry run counts the new pod beside the old, so a full quota refuses it even if the old would go first.
 * No field of a refusal says that it is a quota's, so the other causes have to be ruled out.
 */
import type * as api from '@kubernetes/client-node';
import { ForbiddenError, hasStatus, orForbidden } from '../cluster/api-errors.js';
import { listAll, type Inventory } from '../cluster/inventory.js';
import { DENIALS } from '../installation/probe-pod.js';
import type { JsonObject } from '../kube/json.js';
import { identityOf, labelOf } from '../kube/metadata.js';
import type { KubeObject, Pod } from '../kube/objects.js';
import { podRequests, readAmounts, type Amounts } from '../kube/pod-requests.js';
import { NANOS_PER_UNIT } from '../kube/quantity.js';
import { namespacedResource, namespaces } from '../kube/resources.js';
import { asMap, itemsOf, type Unchecked } from '../kube/unchecked.js';

const resourceQuotas = namespacedResource('v1', 'ResourceQuota', 'resourcequotas');
const POD_COUNTS = ['pods', 'count/pods'];

const POD_SECURITY_LABEL = 'pod-security.kubernetes.io/enforce';

type Quota = Unchecked<api.V1ResourceQuota>;
type Container = Unchecked<api.V1Container>;

export interface Replacement {
  /** A dry run has refused it. */
  readonly pod: Pod;
  readonly old: Pod;
  /** How many such pods are replaced. */
  readonly count: number;
  /** Resolves with the pod as it would be stored, and throws an ApiError if it is refused. */
  readonly send: (pod: Pod) => Promise<Pod>;
}

export interface FullQuota {
  readonly name: string;
  /** The new pod as it would be stored, if a dry run could show it. */
  readonly admitted?: Pod | undefined;
}

/** The quota behind `refusal`, if nothing else is in the new pod's way, and the old pods make room by going first. */
export async function findFullQuota(
  inventory: Inventory,
  refusal: unknown,
  replacement: Replacement,
): Promise<FullQuota | undefined> {
  if (!(refusal instanceof ForbiddenError && refusal.isBuiltIn)) return undefined;
  const { old, count } = replacement;
  const quotas = await listQuotas(inventory, identityOf(old).namespace);
  if (quotas.length === 0) return undefined;
  const freed = usageOf(old);
  const onePod = new Map(POD_COUNTS.map((name) => [name, NANOS_PER_UNIT]));
  const counter = quotas.find((quota) => !fits(quota, onePod));
  if (counter) {
    // No dry run can show its sidecars, so the new pod is taken to be twice as large.
    const doubled = new Map([...freed].map(([name, amount]) => [name, 2n * amount]));
    const hasRoom = hasRoomInPlaceOf(quotas, new Map([...doubled, ...onePod]), freed, count);
    const isOnlyObstacle = hasRoom && (await passesOtherPlugins(inventory, replacement));
    return isOnlyObstacle ? { name: identityOf(counter).name } : undefined;
  }
  const admitted = await tryWithoutAmounts(replacement);
  const needed = usageOf(admitted ?? {});
  const full = admitted && quotas.find((quota) => !fits(quota, needed));
  return full && hasRoomInPlaceOf(quotas, needed, freed, count)
    ? { name: identityOf(full).name, admitted }
    : undefined;
}

/** None, if the user may not list them. */
export async function listQuotas(
  inventory: Inventory,
  namespace: string | undefined,
): Promise<Quota[]> {
  const quotas = await orForbidden(listAll(inventory, { resource: resourceQuotas, namespace }));
  return quotas instanceof ForbiddenError ? [] : quotas;
}

/** The name of a quota with no room for `count` more of `pod`. One with scopes may not cover the pod, and is left out. */
export function quotaWithoutRoomFor(
  quotas: readonly Quota[],
  pod: Pod,
  count: number,
): string | undefined {
  const needed = [...usageOf(pod)]
    .filter(([, amount]) => amount > 0n)
    .map(([name, amount]) => [name, amount * BigInt(count)] as const);
  const full = quotas
    .filter(({ spec }) => !spec?.scopes && !spec?.scopeSelector)
    .find((quota) => !fits(quota, new Map(needed)));
  return full && identityOf(full).name;
}

/** A controller keeps each template in an object of its own, and starts no rollout until it can create that. */
export function whyNoRoomForRevision(
  quotas: readonly Quota[],
  { kind }: KubeObject,
): string | undefined {
  const revision = kind === 'Deployment' ? 'ReplicaSet' : 'ControllerRevision';
  const key = `count/${revision.toLowerCase()}s.apps`;
  const full = quotas.find((quota) => !fits(quota, new Map([[key, NANOS_PER_UNIT]])));
  return (
    full &&
    `Its rollout needs a new ${revision}, and ResourceQuota ${identityOf(full).name} has no room for one. Raise its ${key}, or delete an old ${revision}.`
  );
}

/** Whether every quota has room for `count` new pods, each in the place of an old one. */
function hasRoomInPlaceOf(
  quotas: readonly Quota[],
  needed: Amounts,
  freed: Amounts,
  count: number,
): boolean {
  const growth = [...needed]
    .filter(([, amount]) => amount > 0n)
    .map(([name, amount]) => [name, (amount - (freed.get(name) ?? 0n)) * BigInt(count)] as const);
  return quotas.every((quota) => fits(quota, new Map(growth)));
}

function fits({ status }: Quota, more: Amounts): boolean {
  const used = readAmounts(status?.used);
  return [...readAmounts(status?.hard)].every(([name, hard]) => {
    const amount = more.get(name);
    return amount === undefined || (used.get(name) ?? 0n) + amount <= hard;
  });
}

/** For a quota on the number of pods, which no pod gets past. */
async function passesOtherPlugins(
  inventory: Inventory,
  { pod, old, send }: Replacement,
): Promise<boolean> {
  const name = identityOf(old).namespace ?? '';
  const namespace = await orForbidden(inventory.find(namespaces, { name }));
  if (namespace instanceof ForbiddenError) return false;
  if ((labelOf(namespace, POD_SECURITY_LABEL) ?? 'privileged') !== 'privileged') return false;
  // An invalid pod gets its 422 after RBAC and the plugins for its account and classes, and before the quota.
  return send({ ...pod, spec: { ...pod.spec, activeDeadlineSeconds: -1 } }).then(
    () => false,
    (error: unknown) => hasStatus(error, 422),
  );
}

/** A pod that asks for nothing gets past a quota on amounts, and shows what admission adds. Its amounts are then put back. */
async function tryWithoutAmounts({ pod, old, send }: Replacement): Promise<Pod | undefined> {
  const [own, stored] = [containersOf(pod), containersOf(old)];
  const amountsOf = ({ name }: Container, field: 'requests' | 'limits'): JsonObject => {
    // The old pod has the defaults of a LimitRange too.
    const [before, now] = [stored, own].map((all) => all.find((each) => each.name === name));
    return { ...asMap(before?.resources?.[field]), ...asMap(now?.resources?.[field]) };
  };
  const sized = (subject: Pod, change: (amounts: JsonObject) => JsonObject): Pod => {
    const resize = (container: Container): Container => {
      if (!own.some(({ name }) => name === container.name)) return container;
      const [requests, limits] = [amountsOf(container, 'requests'), amountsOf(container, 'limits')];
      const resources = {
        ...container.resources,
        requests: change(requests),
        limits: change(limits),
      };
      return { ...container, resources };
    };
    const { initContainers, containers } = subject.spec ?? {};
    const lists = {
      initContainers: itemsOf(initContainers).map(resize),
      containers: itemsOf(containers).map(resize),
    };
    return { ...subject, spec: { ...subject.spec, ...lists } };
  };
  const toZero = (amounts: JsonObject): JsonObject =>
    Object.fromEntries(Object.keys(amounts).map((name) => [name, '0']));
  try {
    return sized(await send(sized(pod, toZero)), (amounts) => amounts);
  } catch (error) {
    if (hasStatus(error, ...DENIALS)) return undefined;
    throw error;
  }
}

function containersOf({ spec }: Pod): Container[] {
  return [...itemsOf(spec?.initContainers), ...itemsOf(spec?.containers)];
}

/** By the names that a quota uses. */
function usageOf(pod: Pod): Amounts {
  const [initContainers, containers] = [pod.spec?.initContainers, pod.spec?.containers].map((all) =>
    itemsOf(all).map((each) => ({ ...each, resources: { limits: each.resources?.limits } })),
  );
  const resources = { limits: pod.spec?.resources?.limits };
  const limits = podRequests({ spec: { initContainers, containers, resources } });
  return new Map([
    ...POD_COUNTS.map((name) => [name, NANOS_PER_UNIT] as const),
    ...[...podRequests(pod)].flatMap(([name, amount]) =>
      [name, `requests.${name}`].map((key) => [key, amount] as const),
    ),
    ...[...limits].map(([name, amount]) => [`limits.${name}`, amount] as const),
  ]);
}
