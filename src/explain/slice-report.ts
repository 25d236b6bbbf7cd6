/** Adds to the report of a pod or workload how far its pods have got onto their slice. */
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import type { ScannedOwner } from '../drift/scan.js';
import { sliceRule } from '../features/slice/rule.js';
import type { Inspection } from '../installation/inspection.js';
import type { KubeObject } from '../kube/objects.js';
import { makesPods } from '../kube/workloads.js';
import { statusOf } from '../status/report.js';
import { brokenNamespaceChainOf, storedChainsOf, type Place } from './chain.js';
import { explainNewPod, loadPlace, type NewPod } from './new-pod.js';
import type { FeatureReport, ObjectReport } from './report.js';

/** `owners` is the scan of a stored object, and empty for a manifest. */
export async function addChains(
  inspection: Inspection,
  report: ObjectReport,
  object: KubeObject,
  owners: readonly ScannedOwner[],
): Promise<ObjectReport> {
  const place = makesPods(object) ? await findPlace(inspection, report) : undefined;
  if (place === undefined) return report;
  const { slice } = place.chain;
  const status = statusOf([place.chain], owners, inspection.kubectlOptions);
  const { chain, warnings } = (await followNewPod(inspection, report, object, place)) ?? {};
  const isPod = report.kind === 'Pod';
  // A stored pod is not what its replacement is made from, so only its namespace can speak for that.
  const next = isPod && report.stored ? brokenNamespaceChainOf(place) : chain;
  const chains = [...storedChainsOf(status, place), ...(next ? [next] : [])];
  if (isPod) return { ...withSlice(report, podFactsOf(owners) ?? { slice }, warnings), chains };
  const pods = report.pods.map((each) => withSlice(each, { slice }, warnings));
  return { ...withSlice(report, { slice }), pods, chains };
}

/** The slice feature's own report names a namespace that is missing, or may not be read. */
async function findPlace(
  inspection: Inspection,
  { namespace = '' }: ObjectReport,
): Promise<Place | undefined> {
  if (!inspection.config.slice.enabled) return undefined;
  const place = await orForbidden(loadPlace(inspection, namespace));
  return place instanceof ForbiddenError ? undefined : place;
}

async function followNewPod(
  inspection: Inspection,
  report: ObjectReport,
  object: KubeObject,
  place: Place,
): Promise<NewPod | undefined> {
  if (place.chain.slice === undefined) return undefined;
  const admitted = {
    workload: report.stored === undefined && reachesBerth(report),
    pod: reachesBerth(report.pods[0] ?? report),
  };
  const found = await orForbidden(explainNewPod(inspection, object, place, admitted));
  return found instanceof ForbiddenError ? undefined : found;
}

type SliceFields = Pick<FeatureReport, 'slice' | 'state' | 'address'>;

function podFactsOf([owner]: readonly ScannedOwner[]): SliceFields | undefined {
  const found = owner?.pods[0]?.slice;
  return found && { slice: found.slice, state: found.state, address: found.address };
}

function withSlice(
  report: ObjectReport,
  fields: SliceFields,
  warnings: readonly string[] = [],
): ObjectReport {
  const features = report.features.map((each) =>
    each.feature === sliceRule.feature
      ? { ...each, ...fields, warnings: [...each.warnings, ...warnings] }
      : each,
  );
  return { ...report, features };
}

function reachesBerth({ features }: ObjectReport): boolean {
  const routing = features.find(({ feature }) => feature === sliceRule.feature)?.routing ?? [];
  return routing.every(({ holds }) => holds !== false);
}
