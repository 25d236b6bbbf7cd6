import type * as api from '@kubernetes/client-node';
import { ForbiddenError } from '../../cluster/api-errors.js';
import type { Reader, Source } from '../../cluster/source.js';
import {
  parseLabelSelector,
  readLabelSelector,
  type LabelSelector,
} from '../../kube/label-selector.js';
import { controllerOf, identityOf, type Owner } from '../../kube/metadata.js';
import type { Pod, Workload } from '../../kube/objects.js';
import { namespacedResource, scaleOf } from '../../kube/resources.js';
import { asString, type Unchecked } from '../../kube/unchecked.js';
import { daemonSets, jobs, podKindOf, replicaSets, statefulSets } from '../../kube/workloads.js';
import { BoundedMap } from '../../runtime/bounded-map.js';
import { UnavailableError } from '../../runtime/errors.js';
import { POLICY_LABELS } from './keys.js';

/**
 * What a pod's controller requires of the labels that Berth writes. An error: RBAC hides a
 * built-in controller. `unknown`: it is gone, does not publish a selector, or was not looked up.
 */
export type OwnerSelector = LabelSelector | ForbiddenError | 'unknown';

export function isKnown(selector: OwnerSelector): selector is LabelSelector {
  return Array.isArray(selector);
}

interface OwnerFacts {
  readonly uid: string;
  readonly selector: LabelSelector | undefined;
}

/** An entry is a uid and, nearly always, an empty list. */
const MAX_CACHED_OWNERS = 10_000;

/**
 * The built-in controllers whose selector can forbid a label that their template lacks. That of a
 * ReplicationController can only ask for values, which then show on the pod. These are never watched.
 */
export const OWNER_SOURCES: readonly Source<OwnerFacts>[] = [
  replicaSets,
  statefulSets,
  daemonSets,
  jobs,
].map((resource) => ({
  name: `${resource.plural}-selectors`,
  resource,
  trim: (owner: Workload) => factsOf(owner, readLabelSelector(owner.spec?.selector)),
}));

/** Stands for the `scale` of every custom controller, where permissions are listed. */
export const ANY_SCALE: Source<undefined> = {
  name: 'scale-selectors',
  resource: { ...namespacedResource('*/*', 'Scale', '*'), subresource: 'scale' },
  trim: () => undefined,
};

export const OWNER_KINDS: readonly string[] = OWNER_SOURCES.map(({ resource }) => resource.kind);

/** Looks up the selectors of pods' controllers. A selector is immutable, so each is read once. */
export class OwnerSelectors {
  readonly #byUid = new BoundedMap<string, OwnerSelector>(MAX_CACHED_OWNERS);

  async read(pod: Pod, namespace: string, reader: Reader): Promise<OwnerSelector> {
    const reference = controllerOf(pod);
    if (reference === undefined) return 'unknown';
    const cached = this.#byUid.get(reference.uid);
    if (cached) return cached;
    const kind = podKindOf({ ...reference })?.resource;
    const builtIn = OWNER_SOURCES.find(({ resource }) => resource === kind);
    const source = builtIn ?? scaleSource(reference);
    if (source === undefined) return 'unknown';
    try {
      const owner = await reader.get(source, { namespace, name: reference.name });
      // A custom controller that has no `scale` will never have one, so that answer is remembered.
      if (owner === undefined && builtIn) return 'unknown';
      return this.#remember(reference.uid, owner);
    } catch (error) {
      // A custom controller's API may be served by a pod that is itself waiting for this answer.
      if (!builtIn && error instanceof UnavailableError) return 'unknown';
      if (error instanceof ForbiddenError) return error;
      throw error;
    }
  }

  #remember(uid: string, owner: OwnerFacts | undefined): OwnerSelector {
    const selector = owner?.selector ?? 'unknown';
    // A manifest has no uid, and so is taken to be the owner.
    if (owner?.uid === '') return selector;
    if (owner && owner.uid !== uid) return 'unknown';
    this.#byUid.set(uid, selector);
    return selector;
  }
}

/** A custom controller publishes its selector where an autoscaler reads it. */
function scaleSource({ apiVersion, kind }: Owner): Source<OwnerFacts> | undefined {
  const resource = scaleOf(apiVersion, kind);
  const trim = (scale: Unchecked<api.V1Scale>): OwnerFacts => {
    const text = asString(scale.status?.selector);
    return factsOf(scale, text ? parseLabelSelector(text) : undefined);
  };
  return resource && { name: ANY_SCALE.name, resource, trim };
}

function factsOf(owner: Pick<Workload, 'metadata'>, selector?: LabelSelector): OwnerFacts {
  return {
    uid: identityOf(owner).uid,
    selector: selector?.filter(({ key }) => POLICY_LABELS.includes(key)),
  };
}
