/** A rollout that may take no pod down ends only if a new pod can start beside an old one. */
import { ForbiddenError, orForbidden } from '../cluster/api-errors.js';
import { nodeSource, type NodeFacts } from '../cluster/nodes.js';
import type { Reader } from '../cluster/source.js';
import { readPodVolumes } from '../cluster/volumes.js';
import { affinityFilter, hasLabels, toleratesAll } from '../features/selection/pods/node-filter.js';
import { readNeeds } from '../features/selection/pods/pod-needs.js';
import { matchesLabels, readLabelSelector } from '../kube/label-selector.js';
import { labelSetsOf } from '../kube/label-sets.js';
import type { Pod } from '../kube/objects.js';
import { asNumber, asString, entryOf, itemsOf } from '../kube/unchecked.js';
import type { ResolvedVolume } from '../kube/volume-terms.js';
import { templateOf } from '../kube/workloads.js';
import { rolloutOf } from './rollout.js';
import type { ScannedOwner } from './scan.js';

interface Placement {
  readonly template: Pod;
  readonly volumes: readonly ResolvedVolume[];
  /** Undefined if the user may not list them. */
  readonly nodes: readonly NodeFacts[] | undefined;
  /** The names of the nodes that have one of the owner's pods. */
  readonly taken: ReadonlySet<string | undefined>;
}

/** The reason why it cannot, as a clause. It does not judge the nodes' free CPU and memory. */
export async function findSurgeObstacle(
  reader: Reader,
  { namespace, workload, pods }: ScannedOwner,
): Promise<string | undefined> {
  const [rollout, template] = [workload && rolloutOf(workload), templateOf(workload)];
  if (!rollout || !template || rollout.maxUnavailable > 0 || pods.length === 0) return undefined;
  const read = await orForbidden(readPodVolumes(reader, { namespace, pod: template }));
  const volumes = read instanceof ForbiddenError ? [] : read.filter((volume) => !volume.template);
  const exclusive = volumes.find(({ claim }) => claim?.access === 'one-pod');
  if (exclusive) return `claim ${exclusive.claimName} is ReadWriteOncePod`;

  const port = hostPortOf(template);
  // A DaemonSet's new pod goes to the node of the old.
  if (rollout.style === 'nodes') return port && `both need host port ${port} on one node`;
  if (volumes.length === 0 && !port && repellingKeysOf(template).length === 0) return undefined;
  const nodes = await orForbidden(reader.list(nodeSource));
  return obstacleOf({
    template,
    volumes,
    nodes: nodes instanceof ForbiddenError ? undefined : nodes,
    taken: new Set(pods.map(({ node }) => node)),
  });
}

function obstacleOf(placement: Placement): string | undefined {
  const { template, volumes, nodes, taken } = placement;
  const candidates = candidatesOf(placement);
  const free = candidates.filter(({ name }) => !taken.has(name));
  const attached = volumes.find(({ claim }) => claim?.access === 'one-node');
  if (attached && (nodes === undefined || (candidates.length > 1 && free.length > 0)))
    return `claim ${attached.claimName} is ReadWriteOnce, and the new pod may go to another node`;
  // A dump may have no Nodes.
  if (nodes?.length === 0) return undefined;
  const none = nodes
    ? 'no other node can take it'
    : 'you may not list the nodes to find a free one';
  const port = hostPortOf(template);
  if (port && free.length === 0) return `it needs host port ${port}, and ${none}`;
  const occupied = (nodes ?? []).filter(({ name }) => taken.has(name));
  const keys = repellingKeysOf(template);
  const isRepelled = ({ labels }: NodeFacts): boolean =>
    keys.some((key) => {
      const domain = entryOf(labels, key);
      return domain !== undefined && occupied.some((node) => entryOf(node.labels, key) === domain);
    });
  return keys.length > 0 && candidates.every(isRepelled)
    ? `its anti-affinity keeps its pods apart, and ${none}`
    : undefined;
}

/** The nodes that the scheduler could choose, if the owner had no other pod. */
function candidatesOf({ template, volumes, nodes = [] }: Placement): NodeFacts[] {
  const pinned = asString(template.spec?.nodeName);
  if (pinned) return nodes.filter(({ name }) => name === pinned);
  const needs = readNeeds(template);
  const meetsAffinity = affinityFilter(needs);
  return nodes.filter(
    (node) =>
      !node.notReady &&
      meetsAffinity(node) &&
      toleratesAll(needs, node.taints) &&
      volumes.every(({ terms }) => terms.some((term) => hasLabels(node, labelSetsOf(term)))),
  );
}

/** On the host's network, every port is a host port. */
function hostPortOf({ spec }: Pod): string | undefined {
  const ports = [...itemsOf(spec?.initContainers), ...itemsOf(spec?.containers)]
    .flatMap((container) => itemsOf(container.ports))
    .map((port) => asNumber(spec?.hostNetwork === true ? port.containerPort : port.hostPort));
  return ports.find(Boolean)?.toString();
}

/** The topology keys by which a pod may not run beside its like. With `matchLabelKeys`, revisions do not repel. */
function repellingKeysOf({ metadata, spec }: Pod): string[] {
  return itemsOf(spec?.affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution)
    .filter(
      ({ labelSelector, matchLabelKeys }) =>
        labelSelector &&
        matchLabelKeys === undefined &&
        matchesLabels(readLabelSelector(labelSelector), metadata?.labels),
    )
    .flatMap(({ topologyKey }) => asString(topologyKey) ?? []);
}
