import type { Explanation } from '../admission/engine.js';
import type { Mode } from '../admission/hook.js';
import type { TraceEntry } from '../admission/trace.js';
import type { DriftGroup } from '../drift/report.js';
import type { ObjectVerdict } from '../features/feature.js';
import type { PodSliceState } from '../features/slice/mesh/state.js';
import type { ControllerState } from '../installation/controllers.js';
import type { PatchOperation } from '../kube/json-patch.js';
import type { Json, StringMap } from '../kube/json.js';
import type { ChainReport } from './chain.js';
import type { ReachabilityStep } from './reachability.js';
import type { Routing } from './routing.js';

/** One feature's part in the explanation of one write. This is also the shape of `-o json`. */
export interface FeatureReport {
  readonly feature: string;
  readonly mode: Mode | 'explain';
  /** On a live cluster: whether the API server would send the write to this feature. */
  readonly routing: readonly TraceEntry[];
  /** On a live cluster: whether the admission policy or the webhook deals with the write, if either does. */
  readonly handledBy: Routing['handledBy'];
  readonly checks: readonly TraceEntry[];
  /** The index of the check that ended it, when one did. */
  readonly decidedBy: number | undefined;
  readonly result: Explanation['result'];
  readonly reason: string;
  readonly message: string;
  readonly remedy: string | undefined;
  readonly patch: readonly PatchOperation[];
  readonly warnings: readonly string[];
  /** Only from a controller that judges the object as it is, and not its creation. */
  readonly records?: ObjectVerdict['records'];
  readonly notes?: ObjectVerdict['notes'];
  /** Only from the slice feature. The last two are a stored pod's. */
  readonly slice?: PodSliceState['slice'];
  readonly state?: PodSliceState['state'] | undefined;
  readonly address?: PodSliceState['address'];
}

export interface ObjectReport {
  readonly kind: string;
  readonly namespace: string | undefined;
  readonly name: string;
  /** For an object that exists: what it has. Everything else says what would happen now. */
  readonly stored?: StoredReport;
  /** Only on a live cluster: what Berth's Events and controllers say has happened to it. */
  readonly history?: History | undefined;
  readonly features: readonly FeatureReport[];
  /** How far its stored pods have got onto their slice, and then how far a new one would. */
  readonly chains?: readonly ChainReport[] | undefined;
  /** Only a slice has them. */
  readonly members?: readonly MemberReport[];
  /** What would happen on binding it to `--node`. */
  readonly binding?: { readonly node: string; readonly features: readonly FeatureReport[] };
  /** The pods that it would create. */
  readonly pods: readonly ObjectReport[];
  readonly morePods?: true;
  /** It has no pod template, and may well have a controller that creates pods. */
  readonly mayCreatePods?: true;
}

export interface ExplainResult {
  /** Only on a live cluster. */
  readonly webhook: readonly ReachabilityStep[] | undefined;
  readonly objects: readonly ObjectReport[];
}

/** Of a workload, the labels, annotations and affinity are its pod template's. */
export interface StoredReport {
  readonly created: string | undefined;
  readonly phase: string | undefined;
  readonly node: string | undefined;
  readonly labels: StringMap;
  readonly annotations: StringMap;
  readonly nodeAffinity: Json | undefined;
  readonly drift: readonly DriftGroup[];
  /** The user may not read what it takes to tell. */
  readonly driftUnknown?: true;
}

export interface History {
  /** Oldest first. Absent for a manifest, and null if the user may not list Events. */
  readonly events?: readonly EventReport[] | null;
  /** Those that act on the object. */
  readonly controllers: readonly ControllerState[];
}

export interface EventReport {
  /** The object itself or, for a workload, one of its pods. */
  readonly object: { readonly kind: string; readonly name: string };
  readonly type: string;
  readonly reason: string;
  readonly message: string;
  readonly ageSeconds: number;
  /**
   * - `over`: the problem has ended, or a later Event on the same topic has taken its place.
   * - `earlier-leader`: the present leader has not repeated it, as it would a problem that lasts.
   */
  readonly standing: 'latest' | 'over' | 'earlier-leader';
}

/** `elsewhere`: it has nothing to do with the slice, and some of its pods still carry it. */
export type Standing = 'member' | 'labelled-not-listed' | 'listed-not-labelled' | 'elsewhere';

/** One namespace's part in a slice. This is also the shape of `-o json`. */
export interface MemberReport {
  readonly namespace: string;
  readonly standing: Standing;
  readonly chains: readonly ChainReport[];
}
