/**
 * The reason of every Event that Berth records. The recorder accepts no other, and
 * docs/reference/events.md is generated from this table and from the features' reason codes.
 */
import type { CodedEventReason } from '../runtime/reasons.js';

export type EventType = 'Normal' | 'Warning';

export interface EventDeclaration {
  readonly type: EventType | 'Normal or Warning';
  /** The name of the feature that records it. Absent if any feature may. */
  readonly feature?: string;
  /** The kinds of object that get it. */
  readonly on: string;
  readonly meaning: string;
}

export const EVENT_REASONS = {
  Audited: {
    type: 'Normal',
    on: 'Workload or Namespace',
    meaning: 'A feature is in audit mode, and would otherwise have acted.',
  },

  EnrichedLate: {
    type: 'Warning',
    feature: 'enrichment',
    on: 'Pod',
    meaning:
      'The annotations were added after scheduling, so a container may have read an empty variable.',
  },
  EnrichmentRefreshed: {
    type: 'Normal',
    feature: 'enrichment',
    on: 'Pod',
    meaning: 'An annotation was changed or removed to match the node.',
  },
  EnrichmentRefused: {
    type: 'Warning',
    feature: 'enrichment',
    on: 'Pod',
    meaning: "The API server refuses this pod's new annotations. Berth tries again every minute.",
  },
  NoNodeAddress: {
    type: 'Warning',
    feature: 'enrichment',
    on: 'Pod',
    meaning: "The pod's node has no address of a wanted type.",
  },
  InvalidAddressTypes: {
    type: 'Warning',
    feature: 'enrichment',
    on: 'Pod',
    meaning: '`berth.dev/address-types` is not a list of address types, and is ignored.',
  },

  PoolSelected: {
    type: 'Normal',
    feature: 'selection',
    on: 'Pod',
    meaning: 'A node pool can take the pending pod.',
  },
  NoPoolFits: {
    type: 'Warning',
    feature: 'selection',
    on: 'Pod',
    meaning: "No pool meets the pod's hard constraints, or they contradict each other.",
  },
  PoolNotJudged: {
    type: 'Warning',
    feature: 'selection',
    on: 'Pod',
    meaning: 'Berth cannot tell which pool would take the pod. The message says why.',
  },
  PodNotAnnotated: {
    type: 'Warning',
    feature: 'selection',
    on: 'Pod',
    meaning: 'The API server refused `berth.dev/node-pool` on this pod. It still gets its node.',
  },
  InvalidPool: {
    type: 'Warning',
    feature: 'selection',
    on: 'NodePool or Provisioner',
    meaning: 'The pool is invalid, and is left out.',
  },
  NodesRequested: {
    type: 'Normal',
    feature: 'selection',
    on: 'Scale target and Pod',
    meaning: "Berth raised the replicas of a pool's scale target for pending pods.",
  },
  NodesOnTheirWay: {
    type: 'Normal',
    feature: 'selection',
    on: 'Pod',
    meaning: 'A node that was already requested has room for the pod.',
  },
  NodesJoined: {
    type: 'Normal',
    feature: 'selection',
    on: 'Scale target',
    meaning: 'The pool has as many Nodes as its target has replicas.',
  },
  NodesDidNotHelp: {
    type: 'Warning',
    feature: 'selection',
    on: 'Scale target and Pod',
    meaning:
      'A node came while the pod waited and has room for it, or three came and failed. The pool gets no more for pods with the same needs.',
  },
  ReplicasLowered: {
    type: 'Warning',
    feature: 'selection',
    on: 'Scale target and Pod',
    meaning:
      'Something lowered the replicas before the nodes joined. Berth requests no more for such pods for an hour, or until its leader changes.',
  },
  NodesTimedOut: {
    type: 'Warning',
    feature: 'selection',
    on: 'Scale target and Pod',
    meaning: 'No requested node joined within `joinTimeoutSeconds`, so pods go to the next pool.',
  },
  PoolAtMaxNodes: {
    type: 'Warning',
    feature: 'selection',
    on: 'Scale target and Pod',
    meaning: 'The pool has reached `maxNodes`, so pods go to the next pool.',
  },
  PoolAtLimit: {
    type: 'Warning',
    feature: 'selection',
    on: 'Pod',
    meaning:
      "A node for the pod would exceed the pool's `limits`, so the pod goes to the next pool.",
  },
  ScaleTargetUnusable: {
    type: 'Warning',
    feature: 'selection',
    on: 'Scale target and Pod',
    meaning:
      'The target cannot be read or scaled, is paused, belongs to something else, or has fewer replicas than the pool has Nodes. Pods go to the next pool.',
  },

  ColocationCfgUnmarshalFailed: {
    type: 'Warning',
    feature: 'node-metric',
    on: 'ConfigMap',
    meaning: '`colocation-config` is invalid, so the last good configuration stays.',
  },
  NodeSelectorInvalid: {
    type: 'Warning',
    feature: 'node-metric',
    on: 'ConfigMap',
    meaning: 'An entry of `colocation-config` has an invalid selector, and matches no node.',
  },
  ColocationStrategyInvalid: {
    type: 'Warning',
    feature: 'node-metric',
    on: 'Node',
    meaning: "The node's strategy annotation is invalid, and is ignored.",
  },

  DnsEventsLimited: {
    type: 'Normal or Warning',
    feature: 'dns',
    on: 'The object that DNS reads',
    meaning: 'It has more problems than Events. `berth explain` shows them.',
  },
} as const satisfies Record<string, EventDeclaration>;

type Declared = typeof EVENT_REASONS;

/** The reasons that an Event of this type may have. */
export type EventReason<Type extends EventType> =
  | CodedEventReason
  | {
      [Name in keyof Declared]: Declared[Name]['type'] extends Type | 'Normal or Warning'
        ? Name
        : never;
    }[keyof Declared];
