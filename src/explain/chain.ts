/** Spells out a slice state link by link. It judges nothing: the states and problems are `berth status`'s. */
import type { TraceEntry } from '../admission/trace.js';
import { SLICE_LABEL } from '../features/slice/keys.js';
import { hasMesh, type Mesh, type NamespaceChain } from '../features/slice/mesh/chain.js';
import { isDrift, SLICE_STATES, type SliceState } from '../features/slice/mesh/state.js';
import { reasons } from '../features/slice/reasons.js';
import type { PodLine, Problem, StatusReport } from '../status/report.js';

export type Cause = Pick<Problem, 'reason' | 'message' | 'remedy'>;

/** The way onto a slice of some stored pods that fare alike, or of a new pod. This is also the shape of `-o json`. */
export interface ChainReport {
  readonly slice: string | undefined;
  /** Only stored pods have one. */
  readonly state?: SliceState;
  /** Empty for a new pod. */
  readonly pods: readonly Pick<PodLine, 'name' | 'address'>[];
  /** In order, up to the first that is broken or not known. */
  readonly links: readonly TraceEntry[];
  readonly problem?: Cause | undefined;
}

/** A namespace, and the mesh around it. */
export interface Place {
  readonly chain: NamespaceChain;
  readonly mesh: Mesh;
}

const LINKS = ['label', 'list', 'keys', 'injector', 'sidecar', 'address'] as const;
type Link = (typeof LINKS)[number];

/** A cause that is not here lies in the pod itself, and its state tells the link. */
const LINK_BY_REASON = new Map<string, Link>([
  [reasons['namespace-not-labelled'].code, 'label'],
  [reasons['slice-not-found'].code, 'list'],
  [reasons['slice-incomplete'].code, 'list'],
  [reasons['namespace-not-listed'].code, 'list'],
  [reasons['mesh-skips-namespace'].code, 'injector'],
  [reasons['mesh-skips-pod'].code, 'injector'],
  [reasons['mesh-injector-missing'].code, 'injector'],
]);

/** One chain for each way in which a namespace's pods fare, the healthy ones first. */
export function storedChainsOf({ rows, pods }: StatusReport, place: Place): ChainReport[] {
  const isHere = ({ namespace }: { namespace: string }): boolean =>
    namespace === place.chain.namespace.name;
  const causes = new Map<string, Cause>();
  for (const { pods: names, reason, message, remedy } of rows
    .filter(isHere)
    .flatMap(({ problems }) => problems))
    for (const name of names) causes.set(name, { reason, message, remedy });

  const chains = new Map<string, ChainReport & { pods: ChainReport['pods'][number][] }>();
  const rank = ({ state }: PodLine): number => SLICE_STATES.indexOf(state);
  const own = pods.filter(isHere).sort((left, right) => rank(left) - rank(right));
  for (const { name, state, slice = '', address } of own) {
    const problem = causes.get(name);
    const id = JSON.stringify([slice, state, problem]);
    const chain = chains.get(id) ?? {
      slice,
      state,
      pods: [],
      links: storedLinksOf(place, slice, state, problem),
      problem,
    };
    chain.pods.push({ name, address });
    chains.set(id, chain);
  }
  return [...chains.values()];
}

/** `state` is the one that the pod has between Berth and the mesh's injector. */
export function newPodChainOf(place: Place, state: SliceState, problem?: Cause): ChainReport {
  const { slice } = place.chain;
  const report = { slice, pods: [], problem };
  if (slice === undefined || state === 'excluded') return { ...report, links: [leftOut(place)] };
  const claims = {
    ...namespaceClaimsOf(place, slice),
    keys: `it gets the keys of slice ${slice}`,
    injector: "the mesh's injector selects it, and so adds the sidecar",
  };
  const broken = problem && (LINK_BY_REASON.get(problem.reason) ?? 'keys');
  if (broken) return { ...report, links: linksUpTo(claims, broken, state) };
  const links = place.mesh.injectors?.length
    ? holding(claims, 'injector')
    : [...holding(claims, 'keys'), noInjector(place.mesh)];
  return { ...report, links };
}

/** Any new pod's chain, if a link is broken that comes before the pod. */
export function brokenNamespaceChainOf(place: Place): ChainReport | undefined {
  if (place.chain.broken === undefined) return undefined;
  const { reason, detail: message, remedy } = place.chain.broken;
  return newPodChainOf(place, 'missed', { reason: reason.code, message, remedy });
}

export function isBroken({ links }: ChainReport): boolean {
  return links.some(({ holds }) => holds === false);
}

function storedLinksOf(
  place: Place,
  slice: string,
  state: SliceState,
  problem: Cause | undefined,
): TraceEntry[] {
  if (state === 'excluded') return [leftOut(place)];
  if (state === 'still-connected')
    return [leftOut(place), { text: `it has nothing left of slice ${slice}`, holds: false }];
  const claims = storedClaimsOf(place, slice, state);
  const before = problem && LINK_BY_REASON.get(problem.reason);
  if (before) return linksUpTo({ ...claims, injector: SELECTS }, before, state);
  if (isDrift(state)) return linksUpTo(claims, LINK_BY_STATE[state] ?? 'keys', state);
  if (state === 'joined') return holding(claims, 'address');
  if (state === 'joining')
    return [...holding(claims, 'sidecar'), { text: 'it has no address yet' }];
  return hasMesh(place.mesh, slice)
    ? [...holding(claims, 'sidecar'), noAddresses(place.mesh, slice)]
    : [...holding(claims, 'keys'), noInjector(place.mesh)];
}

const SELECTS = "the mesh's injector selects it";
const LINK_BY_STATE: Partial<Record<SliceState, Link>> = {
  'no-sidecar': 'sidecar',
  'no-address': 'address',
};

/** What it means for each link to hold. One that is absent is passed over. */
type Claims = Partial<Record<Link, string | undefined>>;

function namespaceClaimsOf({ chain }: Place, slice: string): Claims {
  const { name } = chain.namespace;
  return {
    label: `namespace ${name} is labelled for slice ${slice}`,
    list: chain.isAssumed ? undefined : `slice ${slice} lists namespace ${name}`,
  };
}

function storedClaimsOf(place: Place, slice: string, state: SliceState): Claims {
  // A pod keeps its sidecar when the injector goes, or stops selecting its namespace.
  const isSelected = place.mesh.injectors?.length && !place.chain.broken;
  return {
    ...namespaceClaimsOf(place, slice),
    keys:
      state === 'wrong-slice'
        ? `its keys and its sidecar are for slice ${slice} alone`
        : `it has the keys of slice ${slice}`,
    injector: isSelected ? SELECTS : undefined,
    sidecar: `it has a sidecar for slice ${slice}`,
    address: `it has an address on slice ${slice}`,
  };
}

function holding(claims: Claims, last: Link): TraceEntry[] {
  return LINKS.slice(0, LINKS.indexOf(last) + 1).flatMap((link) => {
    const text = claims[link];
    return text === undefined ? [] : { text, holds: true };
  });
}

function linksUpTo(claims: Claims, broken: Link, state: SliceState): TraceEntry[] {
  // A pod may lack its keys too, but no restart helps until the injector selects it.
  const known = state === 'missed' && broken !== 'keys' ? { ...claims, keys: undefined } : claims;
  return holding(known, broken).map((link, index, { length }) => ({
    ...link,
    holds: index < length - 1,
  }));
}

function noAddresses({ statuses }: Mesh, slice: string): TraceEntry {
  if (statuses?.get(slice)?.pods)
    return { text: 'a pod of the same name shows the same address, so that may not be its own' };
  return {
    text: statuses
      ? `nothing reports addresses for slice ${slice}`
      : 'not checked: you may not list Slices, so its address is unknown',
  };
}

function noInjector({ injectors }: Mesh): TraceEntry {
  return {
    text: injectors
      ? 'no injector of Network Service Mesh was found, so no more is known'
      : "not checked: you may not list MutatingWebhookConfigurations, so the mesh's injector is unknown",
  };
}

function leftOut({ chain: { namespace, slice, membership, isAssumed }, mesh }: Place): TraceEntry {
  const texts: Partial<Record<typeof membership, string>> = {
    none: `namespace ${namespace.name} has no label ${SLICE_LABEL}${isAssumed ? '' : ', and no slice lists it by name'}`,
    'no-overlay': `slice ${slice} has no single network, so its pods need no keys`,
    excluded: mesh.enabled
      ? `namespace ${namespace.name} is in excludeNamespaces`
      : 'the slice feature is off',
  };
  return { text: texts[membership] ?? "it is left out by its labels, or by the chart's selectors" };
}
