/**
 * A hold keeps a rollout from going on until `repair` releases it. `repair/holds.ts` says when.
 *
 * These let the first new pods through, and go in with the template, in one write:
 * - A StatefulSet gets a partition.
 * - A Deployment gets a long `minReadySeconds`, which only its new ReplicaSet takes on, so no new pod counts
 *   as available. A pause could only follow the template in a second write, and would race the controller.
 *   On a DaemonSet it would make the old pods unavailable too, and all would be replaced at once.
 *
 * These let the controller take down no pod at all:
 * - A StatefulSet or a DaemonSet gets the strategy `OnDelete`. An evicted pod comes back from the new template.
 * - A Deployment is paused.
 *
 * A label in the same write has the values to put back, such as `partition-0.held-2`. An annotation would be
 * copied to the workload's revisions, and stay there. Between holds the label is `none`. So it marks the
 * rollout as `repair`'s own for as long as that runs, and a later run may hold it too.
 */
import { applyEdits, type Edit } from '../admission/patch.js';
import type { BerthKey } from '../kube/berth-keys.js';
import { valueAt, type Json, type Path } from '../kube/json.js';
import { labelOf } from '../kube/metadata.js';
import type { KubeObject } from '../kube/objects.js';
import { asNumber, asString } from '../kube/unchecked.js';

const HOLD_LABEL = 'berth.dev/repair-hold' satisfies BerthKey;
const NO_HOLD = 'none';

const LABEL = ['metadata', 'labels', HOLD_LABEL];
const STRATEGY_TYPE = ['spec', 'updateStrategy', 'type'];
const ROLLING_UPDATE = ['spec', 'updateStrategy', 'rollingUpdate'];
const MAX_UNAVAILABLE = [...ROLLING_UPDATE, 'maxUnavailable'];
const PAUSED = ['spec', 'paused'];
const PARTITION = [...ROLLING_UPDATE, 'partition'];
const MIN_READY = ['spec', 'minReadySeconds'];
const DEADLINE = ['spec', 'progressDeadlineSeconds'];
const YEAR_SECONDS = 365 * 24 * 3600;

// Those of `admission/patch.ts` take only the paths that a feature may write to.
const set = (path: Path, value: Json): Edit => ({ action: 'set', path, value });
const remove = (path: Path): Edit => ({ action: 'remove', path });

interface HeldField {
  readonly path: Path;
  /** Undefined if it was absent. */
  readonly before: Json | undefined;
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

export function holdByPause(): Edit[] {
  return [set(LABEL, 'paused-1'), set(PAUSED, true)];
}

export function holdByOnDelete(workload: KubeObject): Edit[] {
  const type = set(STRATEGY_TYPE, 'OnDelete');
  if (workload.kind !== 'StatefulSet' || !valueAt(workload, ...ROLLING_UPDATE))
    return [set(LABEL, 'onDelete-1'), type];
  // The API server refuses a StatefulSet's `rollingUpdate` beside OnDelete, and a `%` in a label.
  const [count, share] = [asNumber, asString].map((as) =>
    as(valueAt(workload, ...MAX_UNAVAILABLE)),
  );
  const record = [
    `onDelete-1.partition-${numberAt(workload, PARTITION) ?? 0}`,
    ...(count === undefined ? [] : [`maxUnavailable-${count}`]),
    ...(share === undefined ? [] : [`maxUnavailablePercent-${parseInt(String(share))}`]),
  ];
  return [set(LABEL, record.join('.')), type, remove(ROLLING_UPDATE)];
}

export function markWithoutHold(): Edit[] {
  return [set(LABEL, NO_HOLD)];
}

/** Whether `repair` started its rollout, and has yet to see that end. */
export function isMarked(workload: KubeObject | undefined): boolean {
  return labelOf(workload, HOLD_LABEL) !== undefined;
}

/** A Deployment's deadline holds nothing by itself. */
export function isHeld(workload: KubeObject | undefined): boolean {
  return heldFieldsOf(workload ?? {}).some(({ path }) => path !== DEADLINE);
}

/** Someone has set a hold's field back, as applying an unchanged manifest does. */
export function isLifted(workload: KubeObject | undefined): boolean {
  return (labelOf(workload, HOLD_LABEL) ?? NO_HOLD) !== NO_HOLD && !isHeld(workload);
}

/** The partition that holds it, if one does. */
export function heldPartitionOf(workload: KubeObject): number | undefined {
  return isHeld(workload) ? recordOf(workload).get('held') : undefined;
}

export function isHeldByPause(workload: KubeObject): boolean {
  return recordOf(workload).has('paused') && valueAt(workload, ...PAUSED) === true;
}

export function isHeldByOnDelete(workload: KubeObject): boolean {
  return recordOf(workload).has('onDelete') && valueAt(workload, ...STRATEGY_TYPE) === 'OnDelete';
}

/** A field that someone has changed since stays as they left it. */
export function releaseOf(workload: KubeObject): Edit[] {
  if (!isMarked(workload)) return [];
  const restored = heldFieldsOf(workload).map(({ path, before }) =>
    before === undefined ? remove(path) : set(path, before),
  );
  return [...restored, remove(LABEL)];
}

export function withoutHold(workload: KubeObject): KubeObject {
  return isMarked(workload) ? applyEdits(workload, releaseOf(workload)).object : workload;
}

/** Whether the hold lets the controller make no new pod, as after scaling down to its partition. */
export function holdsEveryPod(workload: KubeObject): boolean {
  const replicas = numberAt(workload, ['spec', 'replicas']) ?? 1;
  if (isHeldByPause(workload) || isHeldByOnDelete(workload)) return true;
  return (numberAt(workload, PARTITION) ?? -1) >= replicas;
}

/** A note for the user, if it is held. */
export function describeHold(workload: KubeObject | undefined): string[] {
  if (workload === undefined || !isHeld(workload)) return [];
  const steps = heldFieldsOf(workload).map(({ path, before }) =>
    before === undefined
      ? `remove ${path.join('.')}`
      : `set ${path.join('.')} to ${asString(before) ?? JSON.stringify(before)}`,
  );
  // A `minReadySeconds` below the user's deadline would run out, and let the rollout go on unwatched.
  const refusal = recordOf(workload).has('minReadySeconds')
    ? ' Until then, Kubernetes refuses a manifest that sets progressDeadlineSeconds and not minReadySeconds.'
    : '';
  return [
    `Its rollout is held by repair, and so is any later one. Run repair again to finish it. To let it go on regardless, ${steps.join(', ')}, and remove its label ${HOLD_LABEL}.${refusal}`,
  ];
}

function recordOf(workload: KubeObject): Map<string | undefined, number> {
  const pairs = (labelOf(workload, HOLD_LABEL) ?? '').matchAll(/([a-zA-Z]+)-(\d+)/g);
  return new Map([...pairs].map(([, key, value]) => [key, Number(value)]));
}

/** Those that still have the value that the hold gave them. */
function heldFieldsOf(workload: KubeObject): HeldField[] {
  if (isHeldByPause(workload)) return [{ path: PAUSED, before: undefined }];
  const record = recordOf(workload);
  const partition = record.get('partition');
  if (isHeldByOnDelete(workload)) {
    const percent = record.get('maxUnavailablePercent');
    const maxUnavailable = percent === undefined ? record.get('maxUnavailable') : `${percent}%`;
    return [
      { path: STRATEGY_TYPE, before: 'RollingUpdate' },
      { path: PARTITION, before: partition },
      { path: MAX_UNAVAILABLE, before: maxUnavailable },
    ].filter(({ before }) => before !== undefined);
  }
  const has = (path: Path, held: number | undefined): boolean =>
    held !== undefined && numberAt(workload, path) === held;
  const fields: HeldField[] = [];
  if (has(PARTITION, record.get('held')))
    fields.push({ path: partition === undefined ? ROLLING_UPDATE : PARTITION, before: partition });
  if (has(MIN_READY, YEAR_SECONDS))
    fields.push({ path: MIN_READY, before: record.get('minReadySeconds') ?? 0 });
  if (has(DEADLINE, YEAR_SECONDS + 1))
    fields.push({ path: DEADLINE, before: record.get('progressDeadlineSeconds') ?? 600 });
  return fields;
}

function numberAt(workload: KubeObject, path: Path): number | undefined {
  return asNumber(valueAt(workload, ...path));
}
