import type { Reader, Source } from '../../cluster/source.js';
import { hasStatus } from '../../cluster/api-errors.js';
import { readLabelSelector, type LabelSelector } from '../../kube/label-selector.js';
import { controllerOf, identityOf } from '../../kube/metadata.js';
import type { Pod, Workload } from '../../kube/objects.js';
import { daemonSets, jobs, podKindOf, replicaSets, statefulSets } from '../../kube/workloads.js';
import { POD_TYPE_LABEL, POLICY_MARK_LABEL, SLICE_LABEL } from './keys.js';

/** What a pod's controller requires of the labels that Berth writes. `forbidden`: RBAC hides it. */
export type OwnerSelector = LabelSelector | 'forbidden';

const OUR_LABELS = [POD_TYPE_LABEL, SLICE_LABEL, POLICY_MARK_LABEL];
/** An entry is a uid and, nearly always, an empty list. */
const MAX_CACHED_OWNERS = 10_000;

/**
 * The built-in controllers whose selector can forbid a label that their template lacks. That of a
 * ReplicationController can only ask for values, which then show on the pod. These are never watched.
 */
export const OWNER_SOURCES: readonly Source<{ uid: string; selector: LabelSelector }>[] = [
  replicaSets,
  statefulSets,
  daemonSets,
  jobs,
].map((resource) => ({
  name: `${resource.plural}-selectors`,
  resource,
  trim: (owner: Workload) => ({
    uid: identityOf(owner).uid,
    selector: readLabelSelector(owner.spec?.selector).filter(({ key }) => OUR_LABELS.includes(key)),
  }),
}));

export const OWNER_KINDS: readonly string[] = OWNER_SOURCES.map(({ resource }) => resource.kind);

/** Looks up the selectors of pods' controllers. A selector is immutable, so each is read once. */
export class OwnerSelectors {
  readonly #byUid = new Map<string, LabelSelector>();

  /** Empty for a pod whose controller is not one of OWNER_KINDS, or is gone. */
  async of(pod: Pod, namespace: string, reader: Reader): Promise<OwnerSelector> {
    const reference = controllerOf(pod);
    const kind = reference && podKindOf({ ...reference })?.resource;
    const source = OWNER_SOURCES.find(({ resource }) => resource === kind);
    if (reference === undefined || source === undefined) return [];
    const cached = this.#byUid.get(reference.uid);
    if (cached) return cached;
    try {
      const owner = await reader.get(source, { namespace, name: reference.name });
      // A manifest has no uid, and so is taken to be the owner.
      if (owner === undefined || (owner.uid && owner.uid !== reference.uid)) return [];
      if (owner.uid) this.#remember(owner.uid, owner.selector);
      return owner.selector;
    } catch (error) {
      if (hasStatus(error, 403)) return 'forbidden';
      throw error;
    }
  }

  #remember(uid: string, selector: LabelSelector): void {
    const [oldest = ''] = this.#byUid.keys();
    if (this.#byUid.size >= MAX_CACHED_OWNERS) this.#byUid.delete(oldest);
    this.#byUid.set(uid, selector);
  }
}
