/** Counts the states of a scan, and says each problem once. */
import type { Finding } from '../admission/finding.js';
import type { Mode } from '../admission/hook.js';
import type { ScannedOwner } from '../drift/scan.js';
import type { NamespaceChain } from '../features/slice/mesh/chain.js';
import {
  DRIFT_STATES,
  findingOf,
  isDrift,
  type PodSliceState,
  type SliceState,
} from '../features/slice/mesh/state.js';
import { reasons } from '../features/slice/reasons.js';
import { shellWords } from '../runtime/shell.js';

/** One slice in one namespace. This is also the shape of `-o json`. */
export interface StatusRow {
  readonly namespace: string;
  readonly slice: string;
  readonly mode: Mode;
  readonly counts: Partial<Record<SliceState, number>>;
  readonly problems: Problem[];
}

export interface Problem {
  readonly state: SliceState;
  /** The namespace, where the broken link comes before any pod. */
  readonly owner: { readonly kind: string; readonly name: string };
  readonly pods: string[];
  readonly reason: string;
  readonly message: string;
  readonly remedy: string;
}

export interface PodLine extends Omit<PodSliceState, 'finding'> {
  readonly namespace: string;
  readonly name: string;
}

export interface StatusReport {
  readonly rows: readonly StatusRow[];
  readonly pods: readonly PodLine[];
}

/** `chains` has the namespaces in scope. One that has nothing to do with any slice gets no row. */
export function statusOf(
  chains: readonly NamespaceChain[],
  owners: readonly ScannedOwner[],
  kubectlOptions: readonly string[],
): StatusReport {
  const byName = new Map(chains.map((chain) => [chain.namespace.name, chain]));
  const rows = new Map<string, StatusRow>();
  const rowFor = ({ namespace: { name }, mode }: NamespaceChain, slice: string): StatusRow => {
    const id = `${slice} ${name}`;
    const row = rows.get(id) ?? { namespace: name, slice, mode, counts: {}, problems: [] };
    rows.set(id, row);
    return row;
  };
  for (const chain of chains) {
    if (chain.slice === undefined) continue;
    const row = rowFor(chain, chain.slice);
    if (chain.broken) row.problems.push(namespaceProblem(chain, findingOf(chain.broken)));
  }

  const pods: PodLine[] = [];
  for (const { namespace, owner, pods: own } of owners) {
    const chain = byName.get(namespace);
    for (const { name, slice: pod } of own) {
      if (chain === undefined || pod?.slice === undefined) continue;
      const { state, slice, otherSlice, address, finding } = pod;
      const row = rowFor(chain, slice);
      row.counts[state] = (row.counts[state] ?? 0) + 1;
      pods.push({ namespace, name, state, slice, otherSlice, address });
      if (finding === undefined) continue;
      const remedy = remedyOf(finding, owner.kind, chain, kubectlOptions);
      const problem = { ...problemOf(state, owner, finding), remedy };
      problemIn(row, problem, chain).pods.push(name);
    }
  }
  for (const { problems } of rows.values()) problems.sort(worstFirst);
  const sorted = [...rows].sort(([left], [right]) => (left < right ? -1 : 1));
  return { rows: sorted.map(([, row]) => row), pods };
}

/** The row's problem that says the same, which is added if there is none. An owner's pods come one after another. */
function problemIn({ problems }: StatusRow, problem: Problem, { broken }: NamespaceChain): Problem {
  const { owner, state, message, reason } = problem;
  if (problems[0] && reason === broken?.reason.code) return problems[0];
  const isOwners = (each: Problem): boolean =>
    each.owner.kind === owner.kind && each.owner.name === owner.name;
  const owners = problems.slice(problems.findLastIndex((each) => !isOwners(each)) + 1);
  const same = owners.find((each) => each.state === state && each.message === message);
  if (same === undefined) problems.push(problem);
  return same ?? problem;
}

/** A broken link before any pod comes first, because no repair gets past it. */
export function worstFirst(left: Problem, right: Problem): number {
  const rank = ({ owner, state }: Problem): number =>
    owner.kind === 'Namespace' ? -1 : DRIFT_STATES.findIndex((each) => each === state);
  return rank(left) - rank(right) || right.pods.length - left.pods.length;
}

/** No pod is in a state that is drift, and no link is broken that a new pod would need. */
export function isHealthy(report: StatusReport): boolean {
  return countOffSlice(report) === 0 && report.rows.every(({ problems }) => problems.length === 0);
}

/** How many pods are in a state that is drift, or behind a link that is broken. */
export function countOffSlice({ rows }: StatusReport): number {
  const count = ({ counts, problems }: StatusRow): number =>
    Math.max(
      Object.entries(counts).reduce((sum, [state, pods]) => sum + (isDrift(state) ? pods : 0), 0),
      problems.reduce((sum, { pods }) => sum + pods.length, 0),
    );
  return rows.reduce((sum, row) => sum + count(row), 0);
}

export function countIn({ rows }: Pick<StatusReport, 'rows'>, state: SliceState): number {
  return rows.reduce((sum, { counts }) => sum + (counts[state] ?? 0), 0);
}

/** Its state is the one that a new pod there would have. */
function namespaceProblem({ namespace }: NamespaceChain, finding: Finding): Problem {
  const owner = { kind: 'Namespace', name: namespace.name };
  const isSkipped = finding.reason.code === reasons['mesh-skips-namespace'].code;
  return problemOf(isSkipped ? 'no-sidecar' : 'missed', owner, finding);
}

function problemOf(state: SliceState, owner: Problem['owner'], finding: Finding): Problem {
  const { reason, detail = reason.summary } = finding;
  return {
    state,
    owner: { kind: owner.kind, name: owner.name },
    pods: [],
    reason: reason.code,
    message: detail,
    remedy: reason.remedy ?? reason.summary,
  };
}

function remedyOf(
  { fix, reason }: Finding,
  ownerKind: string,
  { namespace, mode }: NamespaceChain,
  kubectlOptions: readonly string[],
): string {
  if (fix === 'manual' || fix === 'blocked') return reason.remedy ?? reason.summary;
  const scope = shellWords(['-n', namespace.name, ...kubectlOptions]);
  if (mode === 'audit')
    return `Berth only audits here. To see what enforcing would restart, run berth repair --enforce ${scope}`;
  return ['Pod', 'Job'].includes(ownerKind)
    ? `Recreate the pod. For the command, run berth drift ${scope}`
    : `Run berth repair ${scope}`;
}
