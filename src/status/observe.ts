/** One look at the cluster for `berth status`. */
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { namespaceSource, type NamespaceFacts } from '../cluster/namespaces.js';
import { loadChain, loadMesh } from '../drift/findings.js';
import { assertNamespacesAreKnown, scanNamespace, type ScannedOwner } from '../drift/scan.js';
import { hasMesh, type Mesh, type NamespaceChain } from '../features/slice/mesh/chain.js';
import { gatewaySource, type Gateway } from '../features/slice/mesh/slice-status.js';
import { isSingleNetwork } from '../features/slice/placement.js';
import { sliceRule } from '../features/slice/rule.js';
import { isDown, readLeadership, type ControllerState } from '../installation/controllers.js';
import type { Notify } from '../installation/find.js';
import type { Inspection } from '../installation/inspection.js';
import { formatKey } from '../kube/metadata.js';
import { InputError } from '../runtime/errors.js';
import { summarise } from '../runtime/summarise.js';
import { statusOf, type PodLine, type StatusReport, type StatusRow } from './report.js';
import { findUnstarted } from './unstarted.js';

export interface StatusScope {
  /** Every namespace, when there is none. */
  readonly namespaces: readonly string[];
  readonly slice?: string | undefined;
  /** Also look for workloads that lack pods, which takes three more lists. */
  readonly withWorkloads?: boolean;
}

export interface Status extends StatusReport {
  /** Those that KubeSlice reports a tunnel of as down. */
  readonly gateways: readonly Gateway[];
  /** Those that are failing or not running. They leave the exit status alone, which is about pods. */
  readonly controllers: readonly ControllerState[];
  /** The workloads that lack pods, each as a sentence. */
  readonly unstarted: readonly string[];
  /** What could not be observed, and so what the rows do not show. */
  readonly notes: readonly string[];
}

export async function observeStatus(
  inspection: Inspection,
  scope: StatusScope,
  onProgress?: (objects: number) => void,
): Promise<Status> {
  const mesh = await loadMesh(inspection);
  const chains = await loadChains(inspection, scope);
  // Templates and the other features are `drift`'s to judge, and would cost requests of their own.
  const engine = inspection.engine.only(sliceRule.feature);
  const scanner = { ...inspection, engine, podsOnly: true };
  const owners: ScannedOwner[] = [];
  const scanned = scope.namespaces.length > 0 ? [...new Set(scope.namespaces)] : [undefined];
  for (const name of scanned) owners.push(...(await scanNamespace(scanner, name, onProgress)));
  await assertNamespacesAreKnown(inspection, owners);

  const all = statusOf(chains, owners, inspection.kubectlOptions);
  const { rows, pods } = scope.slice === undefined ? all : narrowed(all, scope.slice, mesh);
  // A mistyped slice must not pass for a healthy one.
  if (scope.slice !== undefined && rows.length === 0 && !mesh.slices.has(scope.slice))
    throw new InputError(
      inspection.tenant
        ? `nothing that you may read is on slice "${scope.slice}"`
        : `there is no slice "${scope.slice}"`,
    );

  const gateways = await orForbidden(inspection.reader.list(gatewaySource));
  const slices = new Set(rows.map(({ slice }) => slice));
  const isListed = !(gateways instanceof ForbiddenError);
  const controllers = await orForbidden(readControllers(inspection));
  const isLeaseRead = !(controllers instanceof ForbiddenError);
  return {
    rows,
    pods,
    controllers: isLeaseRead ? controllers.filter(isDown) : [],
    unstarted: scope.withWorkloads
      ? await findUnstarted(
          inspection.inventory,
          scanned,
          new Set(rows.map(({ namespace }) => namespace)),
        )
      : [],
    gateways: isListed ? gateways.filter(({ slice, down }) => down > 0 && slices.has(slice)) : [],
    notes: [
      ...installationNotes(inspection, mesh),
      ...meshNotes(pods, mesh),
      ...listNotes(rows, mesh),
      ...(isListed ? [] : ['You may not list SliceGateways, so tunnels were not checked.']),
      ...(isLeaseRead
        ? []
        : ["You may not read Berth's Lease, so its controllers were not checked."]),
    ],
  };
}

/** A Lease in a file says nothing of now. */
async function readControllers({ cluster }: Inspection): Promise<readonly ControllerState[]> {
  const installed = cluster?.installation.configuration;
  if (!cluster || !installed || installed instanceof Error) return [];
  return (await readLeadership(cluster, installed))?.controllers ?? [];
}

/** The slice's own rows, and those of any namespace that it lists or whose pods carry it. */
function narrowed({ rows, pods }: StatusReport, name: string, { slices }: Mesh): StatusReport {
  const carriers = pods.filter(({ otherSlice }) => otherSlice === name);
  const involved = new Set([
    ...carriers.map(({ namespace }) => namespace),
    ...Object.keys(slices.get(name)?.namespaces ?? {}),
  ]);
  const isInScope = ({ slice, namespace }: StatusRow | PodLine): boolean =>
    slice === name || involved.has(namespace);
  return { rows: rows.filter(isInScope), pods: pods.filter(isInScope) };
}

/** For a user who has named no namespace: all of them or, if they may not be listed, the context's. */
export async function findDefaultNamespaces(
  { reader, namespace }: Inspection,
  notify: Notify,
): Promise<string[]> {
  if (!((await orForbidden(reader.list(namespaceSource))) instanceof ForbiddenError)) return [];
  notify(`you may not list namespaces, so this is about ${namespace} alone; pass -n for another`);
  return [namespace];
}

async function loadChains(inspection: Inspection, scope: StatusScope): Promise<NamespaceChain[]> {
  const chains: NamespaceChain[] = [];
  for (const { name } of await readNamespaces(inspection, scope)) {
    const chain = await loadChain(inspection, name);
    if (chain) chains.push(chain);
  }
  return chains;
}

async function readNamespaces(
  { reader }: Inspection,
  { namespaces }: StatusScope,
): Promise<readonly NamespaceFacts[]> {
  if (namespaces.length === 0) {
    const right = 'list namespaces; ask about one, with status -n NAME or explain ns/NAME';
    const all = await orForbidden(reader.list(namespaceSource), right);
    if (all instanceof ForbiddenError) throw all;
    return all;
  }
  const read = async (name: string): Promise<NamespaceFacts> => {
    const found = await reader.get(namespaceSource, { name });
    if (found === undefined) throw new InputError(`there is no namespace "${name}"`);
    return found;
  };
  return Promise.all([...new Set(namespaces)].map(read));
}

function installationNotes({ cluster }: Inspection, { enabled }: Mesh): string[] {
  if (!enabled) return ['The slice feature is off, so no pod was judged.'];
  const registrations = cluster?.installation.registrations;
  return Array.isArray(registrations) && registrations.length === 0
    ? ['Berth is not registered, so new pods get no keys from it. See berth check.']
    : [];
}

/** `injected` is all that can be known of such pods. This says why, once. */
function meshNotes(pods: readonly PodLine[], mesh: Mesh): string[] {
  const unproved = pods.filter(({ state }) => state === 'injected');
  const namesakes = unproved.filter(({ address }) => address !== undefined).map(formatKey);
  const slices = [
    ...new Set(unproved.flatMap(({ slice = '', address }) => (address ? [] : slice))),
  ];
  const meshless = slices.filter((slice) => !hasMesh(mesh, slice));
  const silent = slices.filter((slice) => hasMesh(mesh, slice));
  const noMesh = mesh.injectors
    ? 'No injector of Network Service Mesh was found'
    : "You may not list MutatingWebhookConfigurations, so the mesh's injector is unknown";
  return [
    ...(namesakes.length > 0
      ? [
          `KubeSlice reports one address for pods of one name, so it proves nothing of ${summarise(namesakes)}.`,
        ]
      : []),
    ...(meshless.length > 0
      ? [`${noMesh}. The pods of ${summarise(meshless)} have their keys, and no more is known.`]
      : []),
    ...(silent.length > 0
      ? [
          `Nothing reports addresses for ${summarise(silent)}, so a pod with its sidecar counts as injected.`,
        ]
      : []),
  ];
}

/** The label decides, so this breaks no link. */
function listNotes(rows: readonly StatusRow[], { slices }: Mesh): string[] {
  const seen = new Set<string>();
  const listedTwice = new Set<string>();
  for (const { namespaces, overlay } of slices.values())
    for (const name of isSingleNetwork(overlay) ? Object.keys(namespaces) : [])
      (seen.has(name) ? listedTwice : seen).add(name);
  const names = [...new Set(rows.map(({ namespace }) => namespace))].filter((name) =>
    listedTwice.has(name),
  );
  return names.length > 0
    ? [
        `More than one slice lists ${summarise(names)}. A namespace is on the one that its label names.`,
      ]
    : [];
}
