import { SLICE_STATES, type SliceState } from '../features/slice/mesh/state.js';
import { summarise } from '../runtime/summarise.js';
import type { Status } from '../status/observe.js';
import {
  countIn,
  countOffSlice,
  isHealthy,
  worstFirst,
  type Problem,
  type StatusRow,
} from '../status/report.js';
import { aligned } from './table.js';
import type { Paint } from './terminal.js';

/** With the lines around it, a table of this many rows fits a terminal of 24. */
const SCREEN_ROWS = 15;

export interface Versions {
  readonly client: string;
  /** Null if it is not known. */
  readonly installed: string | null;
}

export function statusText(
  status: Status,
  version: Versions,
  wide: boolean,
  paint: Paint,
): string[] {
  const rows = wide ? status.rows : fitted(status.rows);
  const states = SLICE_STATES.filter((state) => state === 'joined' || countIn(status, state) > 0);
  const table = [
    ['SLICE', 'NAMESPACE', 'MODE', ...states.map((state) => state.toUpperCase())],
    ...rows.map(({ slice, namespace, mode, counts }) => [
      slice,
      namespace,
      mode,
      ...states.map((state) => String(counts[state] ?? 0)),
    ]),
  ];
  const pods = [
    ['NAMESPACE', 'POD', 'SLICE', 'STATE', 'ADDRESS'],
    ...status.pods.map(({ namespace, name, slice = '', state, address = '-' }) => [
      namespace,
      name,
      slice,
      state,
      address,
    ]),
  ];
  const sections = [
    [
      version.installed === null
        ? `This command is Berth ${version.client}. The installed version is not known.`
        : `Berth ${version.installed} is installed, and this command is ${version.client}.`,
    ],
    withHeading(table, paint),
    wide ? withHeading(pods, paint) : [],
    problemsText(status.rows, paint),
    status.unstarted.map((sentence) => `${paint('red', 'waiting')}: ${sentence}`),
    status.gateways.map(
      ({ name, slice, remoteCluster, down, tunnels }) =>
        `${paint('red', 'tunnel')} Slice ${slice} has ${down} of ${tunnels} tunnels down to cluster ${remoteCluster} (SliceGateway ${name}).`,
    ),
    groups(status.controllers, ({ message }) => message).map(
      (same) =>
        `${paint('red', 'controller')} ${same.map(({ name }) => name).join(', ')}: ${same[0].message}`,
    ),
    [...status.notes.map((note) => paint('dim', `note: ${note}`)), summaryOf(status)],
  ];
  return sections.flatMap((lines, index) =>
    index > 0 && lines.length > 0 ? ['', ...lines] : lines,
  );
}

export function summaryOf(status: Status): string {
  const all = status.pods.length - countIn(status, 'excluded');
  const off = countOffSlice(status);
  if (off > 0) return `Pods that need attention: ${off} of ${all}.`;
  if (!isHealthy(status)) return 'New pods would not get onto their slice.';
  if (status.unstarted.length > 0) return `Workloads that lack pods: ${status.unstarted.length}.`;
  if (all === 0) return 'There is no pod that belongs on a slice.';
  const meanings: Partial<Record<SliceState, string>> = {
    joined: 'with an address on their slice',
    joining: 'still joining',
    injected: 'with their keys',
  };
  const parts = SLICE_STATES.flatMap((state) => {
    const count = countIn(status, state);
    return meanings[state] && count > 0 ? `${count} ${meanings[state]}` : [];
  });
  return `Pods: ${parts.join(', ')}.`;
}

function withHeading(table: readonly string[][], paint: Paint): string[] {
  const [heading = '', ...rest] = aligned(table);
  return rest.length > 0 ? [paint('bold', heading), ...rest] : [];
}

/** Rows that have no problem are added up: for each slice, and if that is not enough, all together. */
function fitted(rows: readonly StatusRow[]): readonly StatusRow[] {
  if (rows.length <= SCREEN_ROWS) return rows;
  const troubled = rows.filter(({ problems }) => problems.length > 0);
  const healthy = rows.filter(({ problems }) => problems.length === 0);
  const bySlice = groups(healthy, ({ slice, mode }) => `${slice} ${mode}`);
  const merged = bySlice.length <= SCREEN_ROWS ? bySlice : groups(healthy, ({ mode }) => mode);
  return [...troubled, ...merged.map(sumOf)];
}

function sumOf(rows: [StatusRow, ...StatusRow[]]): StatusRow {
  const nameOf = (field: 'slice' | 'namespace'): string => {
    const { size } = new Set(rows.map((row) => row[field]));
    return size === 1 ? rows[0][field] : `(${size} ${field}s)`;
  };
  const counts = Object.fromEntries(SLICE_STATES.map((state) => [state, countIn({ rows }, state)]));
  return { ...rows[0], slice: nameOf('slice'), namespace: nameOf('namespace'), counts };
}

/** The owners in one namespace that share a cause are one problem. */
function problemsText(rows: readonly StatusRow[], paint: Paint): string[] {
  const merged = rows.flatMap(({ namespace, problems }) =>
    groups(problems, ({ state, message, remedy }) => `${state} ${message} ${remedy}`).map(
      (same) => ({
        ...same[0],
        pods: same.flatMap(({ pods }) => pods),
        subject: subjectOf(same, namespace),
      }),
    ),
  );
  return merged
    .sort(worstFirst)
    .flatMap(({ state, subject, pods, message, remedy }) => [
      `${paint('red', state)}: ${paint('bold', subject)} (${pods.length} ${pods.length === 1 ? 'pod' : 'pods'})`,
      `  ${message}`,
      `  ${paint('cyan', 'fix:')} ${remedy}`,
    ]);
}

function subjectOf(problems: readonly Problem[], namespace: string): string {
  const owners = summarise(
    problems.map(({ owner }) => `${owner.kind.toLowerCase()}/${owner.name}`),
  );
  return problems[0]?.owner.kind === 'Namespace' ? owners : `${owners} in ${namespace}`;
}

/** `Map.groupBy` needs Node 21. */
function groups<T>(items: readonly T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const byKey = new Map<string, [T, ...T[]]>();
  for (const item of items) if (!byKey.get(keyOf(item))?.push(item)) byKey.set(keyOf(item), [item]);
  return [...byKey.values()];
}
