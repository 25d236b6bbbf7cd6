/** `explain ns/NAME` and `explain slice/NAME`: what `berth status` observes, link by link. */
import { namespaceSource } from '../cluster/namespaces.js';
import { loadMesh } from '../drift/findings.js';
import { takesNamespace, type SliceFacts } from '../features/slice/cluster-provider.js';
import { SLICE_LABEL } from '../features/slice/keys.js';
import { chainOf, type NamespaceChain } from '../features/slice/mesh/chain.js';
import type { Inspection } from '../installation/inspection.js';
import { InputError } from '../runtime/errors.js';
import { observeStatus } from '../status/observe.js';
import type { StatusReport } from '../status/report.js';
import { brokenNamespaceChainOf, storedChainsOf, type ChainReport, type Place } from './chain.js';
import { explainNewPod, loadPlace } from './new-pod.js';
import type { MemberReport, ObjectReport, Standing } from './report.js';

const PLAIN_POD = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'new' }, spec: {} };

export async function explainNamespace(
  inspection: Inspection,
  name: string,
): Promise<ObjectReport> {
  const place = await loadPlace(inspection, name);
  if (place === undefined) throw new InputError(`there is no namespace "${name}"`);
  const status = await observeStatus(inspection, { namespaces: [name] });
  const chains = [...storedChainsOf(status, place), ...(await explainPlainPod(inspection, place))];
  return { kind: 'Namespace', namespace: undefined, name, features: [], pods: [], chains };
}

export async function explainSlice(inspection: Inspection, name: string): Promise<ObjectReport> {
  const mesh = await loadMesh(inspection);
  if (!mesh.enabled) throw new InputError('the slice feature is turned off');
  const facts = mesh.slices.get(name);
  const status = await observeStatus(inspection, { namespaces: [] });
  const own = {
    ...status,
    pods: status.pods.filter(({ slice, otherSlice }) => [slice, otherSlice].includes(name)),
  };
  const withPods = new Set(own.pods.map(({ namespace }) => namespace));
  const namespaces = await inspection.reader.list(namespaceSource);
  const members: MemberReport[] = [];
  for (const namespace of namespaces) {
    const place = { chain: chainOf(namespace, mesh), mesh };
    const standing = standingOf(place.chain, name, facts);
    if (standing === 'elsewhere' && !withPods.has(namespace.name)) continue;
    const chains = await explainMember(inspection, own, place, standing);
    members.push({ namespace: namespace.name, standing, chains });
  }
  const existing = new Set(namespaces.map((namespace) => namespace.name));
  for (const namespace of Object.keys(facts?.namespaces ?? {}))
    if (!existing.has(namespace)) members.push(absentMember(namespace, name));
  if (facts === undefined && members.length === 0)
    throw new InputError(`there is no slice "${name}"`);
  members.sort((left, right) => (left.namespace < right.namespace ? -1 : 1));
  return { kind: 'Slice', namespace: undefined, name, features: [], pods: [], members };
}

function standingOf(
  { namespace: { name, labels }, membership }: NamespaceChain,
  slice: string,
  facts: SliceFacts | undefined,
): Standing {
  if (labels[SLICE_LABEL] !== slice)
    return Object.hasOwn(facts?.namespaces ?? {}, name) ? 'listed-not-labelled' : 'elsewhere';
  // Berth passes no verdict on a namespace that it is told to leave alone.
  const isListed =
    membership === 'excluded'
      ? facts !== undefined && takesNamespace(facts, name, labels)
      : membership !== 'disputed';
  return isListed ? 'member' : 'labelled-not-listed';
}

async function explainMember(
  inspection: Inspection,
  status: StatusReport,
  place: Place,
  standing: Standing,
): Promise<ChainReport[]> {
  const stored = storedChainsOf(status, place);
  return standing === 'elsewhere'
    ? stored
    : [...stored, ...(await explainPlainPod(inspection, place))];
}

/** What a pod with no labels of its own would get. */
async function explainPlainPod(inspection: Inspection, place: Place): Promise<ChainReport[]> {
  // It holds for every pod, whether or not the chart's selectors take a plain one.
  const broken = brokenNamespaceChainOf(place);
  if (broken) return [broken];
  const found = await explainNewPod(inspection, PLAIN_POD, place, { workload: false, pod: true });
  return found ? [found.chain] : [];
}

/** A slice may list a namespace ahead of its creation, so this is no broken link. */
function absentMember(namespace: string, slice: string): MemberReport {
  const links = [{ text: `namespace ${namespace} does not exist` }];
  return { namespace, standing: 'listed-not-labelled', chains: [{ slice, pods: [], links }] };
}
