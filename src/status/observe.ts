/** One look at the cluster for `berth status`. */
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { namespaceSource, type NamespaceFacts } from '../cluster/namespaces.js';
import { loadMesh } from '../drift/findings.js';
import { scanNamespace, type ScannedOwner } from '../drift/scan.js';
import { chainOf, hasMesh, type Mesh } from '../features/slice/mesh/chain.js';
import { gatewaySource, type Gateway } from '../features/slice/mesh/slice-status.js';
import { sliceRule } from '../features/slice/rule.js';
import type { Inspection } from '../installation/inspection.js';
import { InputError } from '../runtime/errors.js';
import { summarise } from '../runtime/summarise.js';
import { countIn, statusOf, type StatusReport, type StatusRow } from './report.js';

export interface StatusScope {
  /** Every namespace, when there is none. */
  readonly namespaces: readonly string[];
  readonly slice?: string | undefined;
}

export interface Status extends StatusReport {
  /** Those that KubeSlice reports a tunnel of as down. */
  readonly gateways: readonly Gateway[];
  /** What could not be observed, and so what the rows do not show. */
  readonly notes: readonly string[];
}

export async function observeStatus(
  inspection: Inspection,
  scope: StatusScope,
  onProgress?: (objects: number) => void,
): Promise<Status> {
  const mesh = await loadMesh(inspection);
  const chains = (await readNamespaces(inspection, scope)).map((each) => chainOf(each, mesh));
  // Templates and the other features are `drift`'s to judge, and would cost requests of their own.
  const engine = inspection.engine.only(sliceRule.feature);
  const scanner = { ...inspection, engine, podsOnly: true };
  const owners: ScannedOwner[] = [];
  for (const name of scope.namespaces.length > 0 ? new Set(scope.namespaces) : [undefined])
    owners.push(...(await scanNamespace(scanner, name, onProgress)));

  const known = new Set(chains.map(({ namespace }) => namespace.name));
  const unjudged = owners.find(({ namespace }) => !known.has(namespace));
  // On a cluster, such a namespace is only newer than the list.
  if (unjudged && inspection.cluster === undefined)
    throw new InputError(
      `the state lacks Namespace ${unjudged.namespace}, whose labels name its slice`,
    );

  const all = statusOf(chains, owners, inspection.kubectlOptions);
  const inScope = ({ slice }: { slice: string | undefined }): boolean =>
    scope.slice === undefined || slice === scope.slice;
  const rows = all.rows.filter(inScope);
  // A mistyped slice must not pass for a healthy one.
  if (scope.slice !== undefined && rows.length === 0 && !mesh.slices.has(scope.slice))
    throw new InputError(`there is no slice "${scope.slice}"`);

  const gateways = await orForbidden(inspection.reader.list(gatewaySource));
  const slices = new Set(rows.map(({ slice }) => slice));
  const isListed = !(gateways instanceof ForbiddenError);
  return {
    rows,
    pods: all.pods.filter(inScope),
    gateways: isListed ? gateways.filter(({ slice, down }) => down > 0 && slices.has(slice)) : [],
    notes: [
      ...installationNotes(inspection, mesh),
      ...meshNotes(rows, mesh),
      ...(isListed ? [] : ['You may not list SliceGateways, so tunnels were not checked.']),
    ],
  };
}

async function readNamespaces(
  { reader }: Inspection,
  { namespaces }: StatusScope,
): Promise<readonly NamespaceFacts[]> {
  if (namespaces.length === 0) return reader.list(namespaceSource);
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
function meshNotes(rows: readonly StatusRow[], mesh: Mesh): string[] {
  const unproved = rows.filter((row) => countIn({ rows: [row] }, 'injected') > 0);
  const slices = [...new Set(unproved.map(({ slice }) => slice))];
  const meshless = slices.filter((slice) => !hasMesh(mesh, slice));
  const silent = slices.filter((slice) => hasMesh(mesh, slice));
  const noMesh = mesh.injectors
    ? 'No injector of Network Service Mesh was found'
    : "You may not list MutatingWebhookConfigurations, so the mesh's injector is unknown";
  return [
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
