/**
 * A container reads its variables once, when it starts, so mending an annotation does not mend them.
 * When the controller changes a value, it records on the pod what each container had read until then.
 * That record and the containers' statuses say which of them still hold a wrong value.
 */
import type * as api from '@kubernetes/client-node';
import * as z from 'zod';
import { parseObject, type StringMap } from '../../kube/json.js';
import { annotationOf, identityOf } from '../../kube/metadata.js';
import type { Pod } from '../../kube/objects.js';
import { asNumber, asString, entryOf, itemsOf, type Unchecked } from '../../kube/unchecked.js';
import { CHANGES_ANNOTATION } from './keys.js';

type ContainerStatus = Unchecked<api.V1ContainerStatus>;

export interface ContainerReads {
  readonly container: string;
  /** The annotations that it reads into variables. */
  readonly keys: readonly string[];
  /** Undefined while it waits to start, or to start again. */
  readonly run: Run | undefined;
}

/** One start of a container. */
interface Run {
  /** Its restart count and start time. The count alone can begin again when a node reboots. */
  readonly id: string;
  /** The earliest that the kubelet can have read the pod for this start, in epoch milliseconds. */
  readonly readAt: number;
}

const changeSchema = z.object({
  container: z.string(),
  /** The values before the change. An absent annotation reads as the empty string. */
  read: z.record(z.string(), z.string()),
  /** The run that had read them, if one had been reported. It needs no comparing of clocks. */
  run: z.string().optional(),
  changedAt: z.iso.datetime(),
});
const recordSchema = z.object({ uid: z.string(), containers: z.array(changeSchema) });

export type Changes = readonly z.infer<typeof changeSchema>[];

interface PodVariables {
  readonly uid: string;
  readonly annotations: StringMap;
  readonly readers: readonly ContainerReads[];
  readonly changes: Changes;
}

/** The only spelling that the API server accepts in a variable's `fieldRef`. */
export function fieldPathOf(annotation: string): string {
  return `metadata.annotations['${annotation}']`;
}

/** The containers and init containers that read any of these annotations into a variable. */
export function readersOf(pod: Pod, annotations: readonly string[]): ContainerReads[] {
  const containers = [...itemsOf(pod.spec?.initContainers), ...itemsOf(pod.spec?.containers)];
  return containers.flatMap(({ name, env }) => {
    const paths = itemsOf(env).map(({ valueFrom }) => asString(valueFrom?.fieldRef?.fieldPath));
    // Most containers read no field, and a review need not build the annotations' paths for those.
    if (paths.every((path) => path === undefined)) return [];
    const keys = annotations.filter((key) => paths.includes(fieldPathOf(key)));
    const container = asString(name) ?? '';
    return keys.length > 0 ? [{ container, keys, run: runOf(pod, container) }] : [];
  });
}

function runOf(pod: Pod, container: string): Run | undefined {
  const inits = itemsOf(pod.status?.initContainerStatuses);
  const position = inits.findIndex(({ name }) => name === container);
  const status =
    inits[position] ??
    itemsOf(pod.status?.containerStatuses).find(({ name }) => name === container);
  const startedAt = status && startOf(status, position >= 0);
  if (startedAt === undefined) return undefined;
  const restarts = asNumber(status?.restartCount) ?? 0;
  const earlier = position < 0 ? inits : inits.slice(0, position);
  const readAt = restarts === 0 ? (firstReadOf(pod, earlier) ?? startedAt) : startedAt;
  return { id: `${restarts}@${startedAt}`, readAt: Date.parse(readAt) || 0 };
}

/** An init container that has succeeded does not run again, and what it wrote is still in use. */
function startOf({ state }: ContainerStatus, isInit: boolean): string | undefined {
  const succeeded = isInit && state?.terminated?.exitCode === 0;
  return asString((succeeded ? state.terminated : state?.running)?.startedAt);
}

/**
 * The kubelet reads the pod before it makes the sandbox and pulls the image, which can take minutes.
 * For a first start it does so when it takes the pod, or when the preceding init container has
 * finished (or started, if that is a sidecar).
 */
function firstReadOf(pod: Pod, earlierInits: readonly ContainerStatus[]): string | undefined {
  const state = earlierInits.at(-1)?.state;
  return asString(
    state?.terminated?.finishedAt ?? state?.running?.startedAt ?? pod.status?.startTime,
  );
}

/** A record that cannot be read, or that came with a copy of another pod, counts as none. */
export function recordedChanges(pod: Pod): Changes {
  const text = annotationOf(pod, CHANGES_ANNOTATION);
  if (text === undefined) return [];
  const record = recordSchema.safeParse(parseObject(text)).data;
  return record?.uid === identityOf(pod).uid ? record.containers : [];
}

/** The record to store when the annotations become `wanted`. Undefined if no variable is affected. */
export function recordChange(
  pod: PodVariables,
  wanted: StringMap,
  now: number,
): string | undefined {
  const changedAt = new Date(now).toISOString();
  const affected = pod.readers.filter(({ keys }) =>
    keys.some((key) => valueOf(pod.annotations, key) !== valueOf(wanted, key)),
  );
  if (affected.length === 0) return undefined;
  const containers = [
    ...pod.changes.filter((old) => !affected.some(({ container }) => container === old.container)),
    ...affected.map((reader) => ({
      container: reader.container,
      read: valuesReadBy(pod, reader),
      run: reader.run?.id,
      changedAt,
    })),
  ];
  return JSON.stringify({ uid: pod.uid, containers });
}

/** The started containers whose variables differ from `wanted`, each with the keys that differ. */
export function staleReaders(pod: PodVariables, wanted: StringMap): ContainerReads[] {
  return pod.readers.flatMap((reader) => {
    const read = valuesReadBy(pod, reader);
    const keys = reader.keys.filter((key) => valueOf(read, key) !== valueOf(wanted, key));
    return reader.run && keys.length > 0 ? [{ ...reader, keys }] : [];
  });
}

/** The recorded values if this run may have read the pod before they changed, or else the present ones. */
function valuesReadBy(pod: PodVariables, { container, keys, run }: ContainerReads): StringMap {
  const change = pod.changes.find((each) => each.container === container);
  const predatesChange =
    run &&
    change &&
    (change.run ? change.run === run.id : run.readAt <= Date.parse(change.changedAt));
  const values = predatesChange ? { ...pod.annotations, ...change.read } : pod.annotations;
  return Object.fromEntries(keys.map((key) => [key, valueOf(values, key)]));
}

function valueOf(annotations: StringMap, key: string): string {
  return entryOf(annotations, key) ?? '';
}
