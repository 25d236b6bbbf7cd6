import type { BerthKey } from '../../kube/berth-keys.js';

/** On a namespace it opts in. On a pod or a StorageClass it makes an exception. */
export const POLICY_LABEL = 'berth.dev/volume-topology' satisfies BerthKey;

/** The values that turn the feature on. */
export const POLICIES: readonly string[] = ['enabled', 'override-spread'];

/** JSON: for each claim used, `{claim, uid, volume}` if it was bound and `{claim, class}` if not. */
export const PINNED_CLAIMS_ANNOTATION = 'berth.dev/pinned-claims' satisfies BerthKey;

export const SPREAD_OVERRIDDEN_ANNOTATION = 'berth.dev/spread-overridden' satisfies BerthKey;

/** JSON: what Berth added to the pod's required terms. See `Additions`. */
export const PINNED_TERMS_ANNOTATION = 'berth.dev/pinned-terms' satisfies BerthKey;

export const PIN_ANNOTATIONS = [
  PINNED_CLAIMS_ANNOTATION,
  PINNED_TERMS_ANNOTATION,
  SPREAD_OVERRIDDEN_ANNOTATION,
] as const;
