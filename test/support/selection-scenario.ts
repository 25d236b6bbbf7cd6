/**
 * Seeded clusters for scaling, and an oracle that shares no code with Berth. A pool here is the truth
 * about its machines, of which Berth's settings tell only a part.
 */

import { targetOf } from './machines.js';
import { merged, node } from './objects.js';
import { HOST, pod, requesting, ZONE } from './selection-objects.js';

const ARCH = 'kubernetes.io/arch';
const DEDICATED = { key: 'dedicated', value: 'batch', effect: 'NoSchedule' };
export const JOIN_TIMEOUT_SECONDS = 90;

/** Park and Miller's generator, which is enough to vary a test. */
export class Dice {
  #state: number;

  constructor(seed: number) {
    this.#state = (seed * 2_654_435_761) % 2_147_483_647 || 1;
  }

  below(bound: number): number {
    this.#state = (this.#state * 48_271) % 2_147_483_647;
    return Math.floor((this.#state / 2_147_483_647) * bound);
  }

  percent = (chance: number) => this.below(100) < chance;
  pick = (choices) => choices[this.below(choices.length)];
}

/** `name` keeps a scenario's pods to its own pools, so that several can share a cluster. */
export function scenario(name: string, dice: Dice) {
  const pools = Array.from({ length: 3 }, (_, index) => ({
    name: `${name}-${index}`,
    scenario: name,
    weight: dice.below(3),
    maxNodes: dice.pick([3, 12, 12]),
    zone: dice.pick(['a', 'b']),
    arch: dice.pick(['amd64', 'arm64']),
    disk: dice.pick(['ssd', 'hdd']),
    cpu: dice.pick([2, 4]),
    isDedicated: dice.percent(30),
    isForeign: dice.percent(15),
    /** Its one Node. A pool with none has to be described in full. */
    first: dice.pick(['serving', 'serving', 'drained', 'dead', undefined]),
    /** The pod on that Node keeps shy pods out of its zone. */
    hasGuard: dice.percent(40),
  }));
  const pods = Array.from({ length: 5 }, (_, index) => somePod(`${name}-pod-${index}`, name, dice));
  return { pools, pods };
}

export function somePod(name: string, scenarioName: string, dice: Dice) {
  return {
    name,
    scenario: scenarioName,
    cpu: dice.pick([2, 2, 3]),
    arch: dice.pick([undefined, 'amd64', 'arm64']),
    disk: dice.pick([undefined, undefined, undefined, 'ssd']),
    isTolerant: dice.percent(40),
    isShy: dice.percent(30),
    isDeleted: dice.percent(15),
  };
}

/** Whether an empty node of the pool would take the pod. */
export function canHold(pool, waiting, guardedZones: readonly string[]): boolean {
  return (
    !waiting.isDeleted &&
    waiting.cpu <= pool.cpu &&
    (waiting.arch ?? pool.arch) === pool.arch &&
    (waiting.disk ?? pool.disk) === pool.disk &&
    (waiting.isTolerant || !pool.isDedicated) &&
    !(waiting.isShy && guardedZones.includes(pool.zone))
  );
}

export function machineOf(pool) {
  const own = { case: pool.scenario, pool: pool.name };
  return {
    name: pool.name,
    labels: { ...own, [ZONE]: pool.zone, [ARCH]: pool.arch, disk: pool.disk },
    taints: pool.isDedicated ? [DEDICATED] : [],
    nodeSize: { cpu: String(pool.cpu) },
  };
}

export function settingsOf(pool) {
  const { name, weight, maxNodes } = pool;
  return {
    ...(pool.first ? { name, labels: { pool: name } } : machineOf(pool)),
    weight,
    maxNodes,
    scaleTarget: targetOf(name),
    joinTimeoutSeconds: JOIN_TIMEOUT_SECONDS,
  };
}

export function targetMetadataOf({ isForeign }) {
  const annotations = { 'cluster.x-k8s.io/replicas-managed-by': 'external-autoscaler' };
  return isForeign ? { annotations } : {};
}

const CONDITIONS = {
  booting: { ready: 'False', taint: 'node.kubernetes.io/not-ready' },
  serving: { ready: 'True' },
  drained: { ready: 'True', taint: 'node.kubernetes.io/unschedulable' },
  dead: { ready: 'Unknown', taint: 'node.kubernetes.io/unreachable' },
};

/** Whoever drains a node also taints it. */
const MAINTENANCE = { key: 'example.com/maintenance', effect: 'NoSchedule' };

export function nodeObject(name: string, pool, state: keyof typeof CONDITIONS) {
  const { labels, taints, nodeSize } = machineOf(pool);
  const { ready, taint } = CONDITIONS[state];
  return node(name, {
    metadata: { labels: { ...labels, [HOST]: name } },
    spec: {
      taints: [
        ...taints,
        ...(taint ? [{ key: taint, effect: 'NoSchedule' }] : []),
        ...(state === 'drained' ? [MAINTENANCE] : []),
      ],
      unschedulable: state === 'drained',
    },
    status: { allocatable: nodeSize, conditions: [{ type: 'Ready', status: ready }] },
  });
}

export function podObject({ name, scenario: own, cpu, arch, disk, isTolerant, isShy }) {
  const spec = {
    ...requesting({ cpu: String(cpu) }),
    nodeSelector: { case: own, ...(arch && { [ARCH]: arch }), ...(disk && { disk }) },
    tolerations: isTolerant ? [DEDICATED] : [],
  };
  return pod(name, spec, { labels: { app: own, ...(isShy && { shy: own }) } });
}

/** It fills the pool's first Node. */
export function residentObject(pool, nodeName: string) {
  const term = { topologyKey: ZONE, labelSelector: { matchLabels: { shy: pool.scenario } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const spec = { ...requesting({ cpu: String(pool.cpu) }), nodeName, tolerations: [DEDICATED] };
  return merged(pod(`${pool.name}-resident`, spec), pool.hasGuard ? { spec: { affinity } } : {});
}

export function guardedZonesOf(pools): string[] {
  return pools
    .filter(({ first, hasGuard }) => first === 'serving' && hasGuard)
    .map(({ zone }) => zone);
}
