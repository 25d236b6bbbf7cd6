/**
 * A hold stops a rollout after its first new pods, until `repair` has seen their addresses. It goes in
 * with the template, in one write, so there is no moment at which a kill leaves half of it.
 *
 * - A StatefulSet gets a partition.
 * - A Deployment gets a long `minReadySeconds`, which only its new ReplicaSet takes on, so no new pod counts
 *   as available. A pause could only follow the template in a second write, and would race the controller.
 *
 * A label has the values to put back, such as `partition-0.held-2`. An annotation would be copied to the
 * workload's revisions, and stay there.
 */
import { applyEdits, type Edit } from '../admission/patch.js';
import type { BerthKey } from '../kube/berth-keys.js';
import { valueAt, type Json, type Path } from '../kube/json.js';
import { labelOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { asNumber } from '../kube/unchecked.js';

const HOLD_LABEL = 'berth.dev/repair-hold' satisfies BerthKey;

const LABEL = ['metadata', 'labels', HOLD_LABEL];
const ROLLING_UPDATE = ['spec', 'updateStrategy', 'rollingUpdate'];
const PARTITION = [...ROLLING_UPDATE, 'partition'];
const MIN_READY = ['spec', 'minReadySeconds'];
const DEADLINE = ['spec', 'progressDeadlineSeconds'];
const YEAR_SECONDS = 365 * 24 * 3600;

// Those of `admission/patch.ts` take only the paths that a feature may write to.
const set = (path: Path, value: Json): Edit => ({ action: 'set', path, value });
const remove = (path: Path): Edit => ({ action: 'remove', path });

interface HeldField {
  readonly path: Path;
  readonly held: number | undefined;
  /** Undefined for the partition of a StatefulSet that had no `rollingUpdate`. */
  readonly before: number | undefined;
}

export function holdDeployment(workload: KubeObject): Edit[] {
  const [minReady = 0, deadline = 600] = [MIN_READY, DEADLINE].map((at) => numberAt(workload, at));
  return [
    set(LABEL, `minReadySeconds-${minReady}.progressDeadlineSeconds-${deadline}`),
    set(MIN_READY, YEAR_SECONDS),
    // The API server wants the deadline to be the longer.
    set(DEADLINE, YEAR_SECONDS + 1),
  ];
}

export function holdStatefulSet(workload: KubeObject, partition: number): Edit[] {
  const before = valueAt(workload, ...ROLLING_UPDATE) && (numberAt(workload, PARTITION) ?? 0);
  const record = typeof before === 'number' ? `partition-${before}.` : '';
  return [set(LABEL, `${record}held-${partition}`), set(PARTITION, partition)];
}

export function isHeld(workload: KubeObject | undefined): boolean {
  return labelOf(workload, HOLD_LABEL) !== undefined;
}

/** A field that someone has changed since stays as they left it. */
export function releaseOf(workload: KubeObject): Edit[] {
  if (!isHeld(workload)) return [];
  const restored = heldFieldsOf(workload).map(({ path, before }) =>
    before === undefined ? remove(ROLLING_UPDATE) : set(path, before),
  );
  return [...restored, remove(LABEL)];
}

export function withoutHold(workload: KubeObject): KubeObject {
  return isHeld(workload) ? applyEdits(workload, releaseOf(workload)).object : workload;
}

/** Whether the hold lets the controller make no new pod, as after scaling down to its partition. */
export function holdsEveryPod(workload: KubeObject): boolean {
  return (numberAt(workload, PARTITION) ?? -1) >= (numberAt(workload, ['spec', 'replicas']) ?? 1);
}

/** A note for the user, if it is held. */
export function describeHold(workload: KubeObject | undefined): string[] {
  if (workload === undefined || !isHeld(workload)) return [];
  const steps = heldFieldsOf(workload).map(({ path, before = 0 }) => `${path.at(-1)} to ${before}`);
  const byHand = steps.length > 0 ? `set ${steps.join(' and ')}, and ` : '';
  return [
    `Its rollout is held until its first new pods have their addresses, and so is any later one. Run repair again to finish it. To let it go on regardless, ${byHand}remove its label ${HOLD_LABEL}.`,
  ];
}

function heldFieldsOf(workload: KubeObject): HeldField[] {
  const pairs = (labelOf(workload, HOLD_LABEL) ?? '').matchAll(/([a-zA-Z]+)-(\d+)/g);
  const record = new Map([...pairs].map(([, key, value]) => [key, Number(value)]));
  return [
    { path: PARTITION, held: record.get('held'), before: record.get('partition') },
    { path: MIN_READY, held: YEAR_SECONDS, before: record.get('minReadySeconds') ?? 0 },
    {
      path: DEADLINE,
      held: YEAR_SECONDS + 1,
      before: record.get('progressDeadlineSeconds') ?? 600,
    },
  ].filter(({ path, held }) => held !== undefined && numberAt(workload, path) === held);
}

function numberAt(workload: KubeObject, path: Path): number | undefined {
  return asNumber(valueAt(workload, ...path));
}
