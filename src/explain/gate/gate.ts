/** Judges a repository as a whole, and gives each finding its file and line. */
import { ForbiddenError, orForbidden } from '../../cluster/api-errors.js';
import { SLICE_LABEL } from '../../features/slice/keys.js';
import { isExcludedByLabel } from '../../features/slice/mesh/state.js';
import { sliceRule } from '../../features/slice/rule.js';
import type { Notify } from '../../installation/find.js';
import { valueAt } from '../../kube/json.js';
import { identityOf } from '../../kube/metadata.js';
import type { KubeObject, Pod } from '../../kube/objects.js';
import { namespaces } from '../../kube/resources.js';
import { asString } from '../../kube/unchecked.js';
import { makesPods, templatePathsOf } from '../../kube/workloads.js';
import { summarise } from '../../runtime/summarise.js';
import { brokenNamespaceChainOf } from '../chain.js';
import { loadPlace } from '../new-pod.js';
import type { ObjectReport } from '../report.js';
import { brokenLinkOf, objectionsOf, type Fault, type GateFinding } from './findings.js';
import { listingFaultsOf, unknownNamespacesOf } from './listings.js';
import type { Repository } from './repository.js';
import { unseenIn } from './unseen.js';

/** This is also the shape of `-o json`. */
export interface GateResult {
  /** How many pods and workloads were judged. */
  readonly workloads: number;
  readonly findings: readonly GateFinding[];
}

/** `reports` has the report of each object of the input. With a `feature`, they are about that one alone. */
export async function judgeRepository(
  repository: Repository,
  reports: ReadonlyMap<KubeObject, ObjectReport>,
  notify: Notify,
  feature: string = sliceRule.feature,
): Promise<GateResult> {
  const { input, inspection, locator } = repository;
  const judgesSlices = feature === sliceRule.feature && inspection.config.slice.enabled;
  // Causes come before their effects.
  const faults: Fault[] = [
    ...unseenIn(input),
    ...(judgesSlices ? await findListingFaults(repository, notify) : []),
    ...(judgesSlices ? await findNamespaceFaults(repository) : []),
    ...[...reports].flatMap(([object, report]) =>
      objectionsOf(report).map((each) => ({ ...each, object, path: ['metadata', 'name'] })),
    ),
  ];
  const findings: GateFinding[] = [];
  for (const { object, path, ...objection } of faults) {
    const { namespace, name } = reports.get(object) ?? identityOf(object);
    const subject = { kind: asString(object.kind) ?? '', namespace, name };
    findings.push({ ...(await locator.locate(object, path)), ...subject, ...objection });
  }
  return { workloads: input.filter(makesPods).length, findings };
}

/** The namespaces of the workloads that do not ask to stay off the slice. */
function workloadNamespacesOf({ input, inspection }: Repository): Set<string> {
  const wantsSlice = (object: KubeObject): boolean =>
    templatePathsOf(object).some((path) => !isExcludedByLabel(valueAt(object, ...path) as Pod));
  return new Set(
    input.filter(wantsSlice).map((each) => identityOf(each).namespace || inspection.namespace),
  );
}

async function findListingFaults(repository: Repository, notify: Notify): Promise<Fault[]> {
  const { worker, inspection, declared } = repository;
  if (worker === undefined) return [];
  const populated = workloadNamespacesOf(repository);
  const stranded = new Set<string>();
  for (const name of populated) {
    const place = await orForbidden(loadPlace(inspection, name));
    if (place instanceof ForbiddenError) continue;
    if (['none', 'disputed'].includes(place?.chain.membership ?? 'none')) stranded.add(name);
  }
  const used = new Set([
    ...populated,
    ...declared.flatMap((each) => identityOf(each).namespace ?? []),
  ]);
  const unknown = unknownNamespacesOf(worker, { used, stranded });
  if (unknown.length > 0)
    notify(`listed by a SliceConfig, and named nowhere else: namespace ${summarise(unknown)}`);
  return listingFaultsOf(worker, { used, stranded });
}

/** A Namespace of the input is judged even if it is empty, and one of the state if a workload is in it. */
async function findNamespaceFaults(repository: Repository): Promise<Fault[]> {
  const { inspection, declared, input } = repository;
  const populated = workloadNamespacesOf(repository);
  const given = new Set(input);
  const manifests = new Map(
    declared
      .filter((each) => each.kind === namespaces.kind && each.apiVersion === namespaces.version)
      .filter((each) => given.has(each) || populated.has(identityOf(each).name))
      .map((each) => [identityOf(each).name, each]),
  );
  const faults: Fault[] = [];
  for (const [name, object] of manifests) {
    const place = await orForbidden(loadPlace(inspection, name));
    const chain = place && !(place instanceof ForbiddenError) && brokenNamespaceChainOf(place);
    if (!chain) continue;
    const label = ['metadata', 'labels', SLICE_LABEL];
    const path = valueAt(object, ...label) === undefined ? ['metadata', 'name'] : label;
    faults.push({ ...brokenLinkOf(chain), object, path });
  }
  return faults;
}
